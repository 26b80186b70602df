import { readFileSync } from "node:fs";
import { dataPath } from "../../support/paths.js";

export const MINILM = "sentence-transformers/all-MiniLM-L6-v2";
export const MINILM_ONNX = "Xenova/all-MiniLM-L6-v2";
export const RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2";

const STRIDE = 7919;

/** Sentences from all over `big.txt`, in an order that has nothing to do with their length. */
export function sentences(count: number): string[] {
  const all = readFileSync(dataPath("text/big.txt"), "utf8")
    .replace(/\s+/g, " ")
    .split(/(?<=[a-z]{3}[.!?]) (?=[A-Z])/)
    .filter(({ length }) => length < 1000);
  return Array.from({ length: count }, (_, index) => all[(index * STRIDE) % all.length]);
}
