import type { TextModelOptions } from "@pollen-ml/text-models";
import { type Command, Option } from "commander";

export type TextModelFlags = Pick<TextModelOptions, "precision" | "pooling">;

export function withTextModelOptions(command: Command): Command {
  const precision = new Option(
    "--precision <type>",
    "the weights of text models; int8 is faster and less exact (default: fp32)",
  );
  const pooling = new Option(
    "--pooling <mode>",
    "how embedding models pool their tokens (default: as their files say)",
  );
  return command
    .addOption(precision.choices(["fp32", "int8"]))
    .addOption(pooling.choices(["mean", "cls", "max", "lasttoken"]));
}
