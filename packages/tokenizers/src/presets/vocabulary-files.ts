// The files that came before `tokenizer.json`, read into the fields of its `model`.
import type { DownloadOptions } from "../platform/platform.js";
import { parseJson, readLines, readText, type Source } from "./source.js";

export type Vocab = Record<string, number>;

export interface BpeFiles extends DownloadOptions {
  /** `vocab.json`. Leave out both files for a tokenizer to train. */
  readonly vocab?: Source | Vocab;
  /** `merges.txt` */
  readonly merges?: Source | readonly (readonly [string, string])[];
}

export function isSource(value: unknown): value is Source {
  return typeof value === "string" || value instanceof URL || value instanceof Uint8Array;
}

export async function readBpeFiles(files: BpeFiles): Promise<{ vocab: Vocab; merges: unknown }> {
  const { vocab = {}, merges = files.vocab ? undefined : [] } = files;
  const lines = isSource(merges) ? await readLines(merges, files) : undefined;
  return {
    vocab: isSource(vocab) ? (parseJson(await readText(vocab, files), "vocab.json") as Vocab) : vocab,
    merges:
      lines?.map((line) => (line.endsWith(" ") ? line.trimEnd() : line)).filter((line) => line !== "") ??
      merges,
  };
}

/** `vocab.txt`, in which a token's id is its line. */
export async function readVocabLines(vocab: Source | Vocab, options: DownloadOptions): Promise<Vocab> {
  if (!isSource(vocab)) return vocab;
  const lines = await readLines(vocab, options);
  if (lines.at(-1) === "") lines.pop();
  return Object.fromEntries(lines.map((line, id) => [line.replace(/\p{White_Space}+$/u, ""), id]));
}

/** `added_tokens` for those of the tokens that the vocabulary has, or for all if it is yet to be trained. */
export function specialTokensIn(vocab: Vocab, tokens: readonly string[]): Record<string, unknown>[] {
  const isEmpty = Object.keys(vocab ?? {}).length === 0;
  return tokens
    .filter((token) => isEmpty || Object.hasOwn(vocab, token))
    .map((content) => ({ content, special: true }));
}
