import type { TextModelOptions } from "@pollen-ml/text-models";
import { type Command, Option } from "commander";

export type TextModelFlags = Pick<TextModelOptions, "precision" | "pooling">;

export function withTextModelOptions(command: Command, precisions = ["fp32", "int8"]): Command {
  const precision = new Option(
    "--precision <type>",
    "the weights of text models; fewer bits are faster and less exact (default: fp32)",
  );
  const pooling = new Option(
    "--pooling <mode>",
    "how embedding models pool their tokens (default: as their files say)",
  );
  return command
    .addOption(precision.choices(precisions))
    .addOption(pooling.choices(["mean", "cls", "max", "lasttoken"]));
}
