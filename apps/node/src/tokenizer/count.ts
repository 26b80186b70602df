import { formatTable } from "../cli/table.js";
import type { UseOptions } from "../commands/tokenizer.js";
import { encodeSource } from "./encode.js";
import { openSources } from "./input.js";
import { openTokenizer } from "./open.js";

const noTexts = () => ({ texts: 0, tokens: 0, longest: 0 });

export async function runCount(reference: string, files: string[], options: UseOptions): Promise<void> {
  const tokenizer = await openTokenizer(reference, options.pattern);
  const total = noTexts();
  const counts = [];
  for (const source of openSources(files, options)) {
    const own = { file: source.name, ...noTexts() };
    counts.push(own);
    for await (const encodings of encodeSource(tokenizer, source, options)) {
      for (const count of [own, total]) {
        count.texts += encodings.length;
        for (const { length } of encodings) {
          count.tokens += length;
          count.longest = Math.max(count.longest, length);
        }
      }
    }
  }
  const rows = counts.length > 1 ? [...counts, { file: "total", ...total }] : counts;
  const header = ["FILE", options.whole || options.text ? "TEXTS" : "LINES", "TOKENS", "LONGEST"];
  console.log(
    options.json ? JSON.stringify({ ...total, files: counts }) : formatTable(header, rows.map(Object.values)),
  );
}
