import { validate } from "@pollen-ml/core";
import type { Parameters } from "@pollen-ml/model-runtime";
import { z } from "zod";
import { numeric } from "../numeric.js";

const TextParameters = z.object({
  truncate: z.boolean().default(true),
  truncation_direction: z.enum(["left", "right"]).default("right"),
  prompt_name: z.string().optional(),
  prompt: z.string().optional(),
  normalize: z.boolean().optional(),
  dimensions: numeric(z.int().positive()).optional(),
});

/** The request parameters that a text model reads. Others are left for whoever set them. */
export type TextParameters = z.infer<typeof TextParameters>;

export function readParameters(parameters: Parameters = {}): TextParameters {
  return validate(TextParameters, parameters, "the parameters");
}
