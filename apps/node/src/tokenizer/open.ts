import { statSync } from "node:fs";
import { invalidArgument } from "@pollen-ml/core";
import { TIKTOKEN_PATTERNS, Tokenizer } from "@pollen-ml/tokenizers";
import { downloadProgress } from "../cli/download-progress.js";

const PATTERNS = new Map<string, string>(Object.entries(TIKTOKEN_PATTERNS));

export async function openTokenizer(reference: string, pattern?: string): Promise<Tokenizer> {
  if (pattern !== undefined)
    return Tokenizer.fromTiktoken(reference, { pattern: PATTERNS.get(pattern) ?? pattern });
  if (reference.endsWith(".tiktoken"))
    throw invalidArgument(`a rank file needs --pattern, such as ${[...PATTERNS.keys()].join(", ")}`);
  const isFile = statSync(reference, { throwIfNoEntry: false })?.isFile();
  if (isFile || /^https?:\/\/|\.json$/i.test(reference)) {
    return Tokenizer.fromFile(reference).catch((error) => {
      if (error.code !== "INVALID_ARGUMENT") throw error;
      throw invalidArgument(`${reference} cannot be read as a tokenizer.json: ${error.message}`);
    });
  }
  const { onProgress, stop } = downloadProgress(console.error);
  return Tokenizer.fromPretrained(reference, { onProgress }).finally(stop);
}
