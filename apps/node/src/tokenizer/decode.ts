import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { Tokenizer } from "@pollen-ml/tokenizers";
import type { UseOptions } from "../commands/tokenizer.js";
import { openSources } from "./input.js";
import { openTokenizer } from "./open.js";
import { print } from "./output.js";

/** Reads `1 2`, `1, 2`, `[1, 2]` or a line of `encode --json`. */
function readIds(line: string, tokenizer: Tokenizer): number[] {
  const text = line.trim();
  const items: unknown = text.startsWith("{") ? JSON.parse(text).ids : (text.match(/[^\s,[\]]+/g) ?? []);
  if (!Array.isArray(items)) throw invalidArgument("it has no list of ids");
  return items.map((item) => {
    // The library leaves such an id out, which here would hide the use of a wrong tokenizer.
    if (!/^\d+$/.test(item) || tokenizer.idToToken(Number(item)) === undefined)
      throw invalidArgument(`${JSON.stringify(item).slice(0, 40)} is not an id of this tokenizer`);
    return Number(item);
  });
}

export async function runDecode(reference: string, files: string[], options: UseOptions): Promise<void> {
  const tokenizer = await openTokenizer(reference, options.pattern);
  const decodeLine = (line: string) => {
    const text = tokenizer.decode(readIds(line, tokenizer), { skipSpecialTokens: !options.specialTokens });
    if (options.json) return `${JSON.stringify({ text })}\n`;
    return options.whole ? text : `${text}\n`;
  };
  async function* texts() {
    for (const { name, batches } of openSources(files, { ...options, whole: false }, !process.stdout.isTTY)) {
      let number = 0;
      const decodeNext = (line: string) => {
        number++;
        try {
          return decodeLine(line);
        } catch (error) {
          throw invalidArgument(`line ${number} of ${name}: ${messageOf(error)}`);
        }
      };
      for await (const batch of batches) yield batch.map(decodeNext).join("");
    }
  }
  await print(texts());
}
