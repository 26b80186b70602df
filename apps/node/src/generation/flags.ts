import type { Layers } from "@pollen-ml/text-models/generation";
import { type Command, InvalidArgumentError } from "commander";
import { wholeNumber } from "../cli/options.js";

export interface GenerationFlags {
  readonly blocks?: Layers | "auto";
  readonly blocksMemory?: number;
  readonly cacheMemory?: number;
}

export const MEBIBYTE = 2 ** 20;

function blocks(text: string): GenerationFlags["blocks"] {
  if (text.toLowerCase() === "auto") return "auto";
  const [from, to] = /^(\d+):(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (from < to) return { from, to };
  throw new InvalidArgumentError("Expected FROM:TO, such as 0:15 for the first 15 layers, or auto.");
}

/** The options of `pollen serve` that are about language models. */
export function withGenerationFlags(serve: Command): Command {
  return serve
    .option(
      "--blocks <from:to>",
      "hold only these layers of a language model, and find the rest in the swarm; auto takes the least served",
      blocks,
    )
    .option(
      "--blocks-memory <MiB>",
      "the most that --blocks auto takes for weights (default: half of memory)",
      wholeNumber(1),
    )
    .option(
      "--cache-memory <MiB>",
      "the most for a language model's attention cache (default: a quarter of memory)",
      wholeNumber(1),
    );
}
