import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { downloadFile } from "@pollen-ml/hub";
import { repositoryRoot } from "../../support/paths.js";

export const EXAMPLE_MODELS = join(repositoryRoot, "examples/models");
export const ADD_SUB_FILE = join(EXAMPLE_MODELS, "add_sub/1/model.onnx");
export const MINILM_ID = "Xenova/all-MiniLM-L6-v2";
export const MINILM_INPUTS = ["input_ids", "attention_mask", "token_type_ids"];
export const TOKENS = 24;

let scratchRoot: string | undefined;

/** A folder that is removed when the benchmark ends. */
export function scratchFolder(): string {
  if (!scratchRoot) {
    const root = mkdtempSync(join(tmpdir(), "pollen-bench-"));
    process.once("exit", () => rmSync(root, { recursive: true }));
    scratchRoot = root;
  }
  return mkdtempSync(join(scratchRoot, "part-"));
}

export function miniLmFile(): Promise<string> {
  return downloadFile(MINILM_ID, "onnx/model.onnx");
}

/** A repository that holds MiniLM as `minilm`, with no config. */
export async function miniLmRepository(): Promise<string> {
  const repository = scratchFolder();
  mkdirSync(join(repository, "minilm/1"), { recursive: true });
  copyFileSync(await miniLmFile(), join(repository, "minilm/1/model.onnx"));
  return repository;
}

/** Repeatable numbers from 0 up to `bound`. */
function randomIntegers(): (bound: number) => number {
  let state = 1;
  return (bound) => {
    state = (state * 48271) % 0x7fffffff;
    return state % bound;
  };
}

/** Writes perf_analyzer's input data: requests of random tokens, each of a length drawn from `lengths`. */
export function writeTokenRequests(lengths: readonly number[]): string {
  const random = randomIntegers();
  const data = Array.from({ length: 500 }, () => {
    const length = lengths[random(lengths.length)];
    const tensor = (value: () => number) => ({ content: Array.from({ length }, value), shape: [length] });
    return {
      input_ids: tensor(() => 1000 + random(20_000)),
      attention_mask: tensor(() => 1),
      token_type_ids: tensor(() => 0),
    };
  });
  const path = join(scratchFolder(), "requests.json");
  writeFileSync(path, JSON.stringify({ data }));
  return path;
}
