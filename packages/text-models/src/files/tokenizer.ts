import { Tokenizer } from "@pollen-ml/tokenizers";
import type { ModelFiles } from "./model-files.js";

const OLDER_FILES = ["tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt"];

export function hasTokenizer(files: ModelFiles): boolean {
  return ["tokenizer.json", ...OLDER_FILES].some((path) => files.has(path));
}

export async function loadTokenizer(files: ModelFiles): Promise<Tokenizer> {
  const needed = files.has("tokenizer.json")
    ? ["tokenizer.json"]
    : OLDER_FILES.filter((path) => files.has(path));
  for (const path of needed) await files.download(path);
  const tokenizer = await Tokenizer.fromPretrained(files.folder);
  // The file keeps whatever was set when it was saved, which is often not the model's length.
  tokenizer.truncation = null;
  tokenizer.padding = null;
  return tokenizer;
}
