import { checkLimit } from "@pollen-ml/core";
import { platform } from "#platform";
import { MAX_LINE_LENGTH } from "../limits.js";
import type { CallOptions } from "../platform/platform.js";

/** Texts, one at a time or in lists. */
export type Corpus = Iterable<string | readonly string[]> | AsyncIterable<string | readonly string[]>;

/** The lines of the files with their endings, a list for each part that is read. */
export async function* linesOf(paths: readonly string[], options: CallOptions): AsyncGenerator<string[]> {
  for (const path of typeof paths === "string" ? [paths] : paths) {
    let unfinished = "";
    for await (const part of platform.streamFile(path, options)) {
      const lines: string[] = [];
      let start = 0;
      for (let end = part.indexOf("\n") + 1; end > 0; end = part.indexOf("\n", end) + 1) {
        lines.push(unfinished + part.slice(start, end));
        unfinished = "";
        start = end;
      }
      unfinished += part.slice(start);
      checkLimit(`a line of ${path}`, unfinished.length, MAX_LINE_LENGTH);
      yield lines;
    }
    yield [unfinished];
  }
}
