import type { Encoding, OffsetUnit, Tokenizer } from "@pollen-ml/tokenizers";
import type { EncodeOptions } from "../commands/tokenizer.js";
import { openSources, type Source, withoutEndings } from "./input.js";
import { openTokenizer } from "./open.js";
import { print } from "./output.js";

/** The padding and truncation in a tokenizer's file are for its model, and would give false counts here. */
export async function* encodeSource(
  tokenizer: Tokenizer,
  { batches }: Source,
  options: EncodeOptions,
  offsets?: OffsetUnit,
): AsyncGenerator<Encoding[]> {
  const { maxLength, specialTokens: addSpecialTokens } = options;
  const truncation = maxLength === undefined ? null : { maxLength };
  for await (const batch of batches) {
    yield tokenizer.encodeBatch(withoutEndings(batch, options), {
      addSpecialTokens,
      truncation,
      padding: null,
      offsets,
    });
  }
}

export async function runEncode(reference: string, files: string[], options: EncodeOptions): Promise<void> {
  const tokenizer = await openTokenizer(reference, options.pattern);
  const format = options.json
    ? ({ ids, tokens, offsets }: Encoding) => `${JSON.stringify({ ids: [...ids], tokens, offsets })}\n`
    : ({ ids }: Encoding) => `${ids.join(" ")}\n`;
  async function* lines() {
    for (const source of openSources(files, options, !process.stdout.isTTY)) {
      for await (const encodings of encodeSource(
        tokenizer,
        source,
        options,
        options.json ? "utf16" : undefined,
      ))
        yield encodings.map(format).join("");
    }
  }
  await print(lines());
}
