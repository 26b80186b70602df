import { createReadStream, statSync } from "node:fs";
import { checkLimit, invalidArgument, type Limit, PollenError } from "@pollen-ml/core";
import { formatBytes, progressBar } from "../cli/progress.js";
import type { ReadOptions } from "../commands/tokenizer.js";

/** Of one line, or of a file that is taken whole. */
const MAX_TEXT: Limit = { name: "MAX_TEXT", max: 2 ** 27, unit: "characters" };
/** Large enough for a batch to be shared with threads. */
const READ_BYTES = 2 ** 20;
const STANDARD_INPUT = "-";
const LINES = /[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g;
const LINE_END = /\r?\n$|\r$/;

export interface Source {
  readonly name: string;
  /** Its texts as they arrive. Lines keep their endings. */
  readonly batches: AsyncIterable<string[]> | Iterable<string[]>;
}

/** What a command is to read. A missing file shows before any is read. */
export function* openSources(files: string[], options: ReadOptions, showsProgress = true): Generator<Source> {
  if (options.text) {
    if (files.length > 0) throw invalidArgument("give either files or --text");
    yield { name: "--text", batches: [options.text] };
    return;
  }
  const paths = files.length > 0 ? files : [STANDARD_INPUT];
  const total = paths.reduce((sum, path) => sum + sizeOf(path), 0);
  const bar = progressBar("reading", formatBytes);
  let done = 0;
  const onBytes = (count: number) => {
    done += count;
    if (showsProgress && total > READ_BYTES && done <= total) bar.update(done, total);
  };
  try {
    for (const path of paths) {
      const name = path === STANDARD_INPUT ? "standard input" : path;
      yield { name, batches: divide(decode(path, name, options, onBytes), name, options) };
    }
  } finally {
    bar.stop();
  }
}

/** The texts of a batch as the user means them: a line is a text without its ending. */
export function withoutEndings(batch: string[], { text, whole }: ReadOptions): string[] {
  if (text || whole) return batch;
  return batch.map((line) => line.replace(LINE_END, ""));
}

function sizeOf(path: string): number {
  if (path === STANDARD_INPUT) return 0;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new PollenError("NOT_FOUND", `there is no file ${path}; to pass a text, use --text`);
  if (stats.isDirectory()) throw invalidArgument(`${path} is a folder; name the files in it`);
  return stats.size;
}

async function* decode(
  path: string,
  name: string,
  { encoding }: ReadOptions,
  onBytes: (count: number) => void,
): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const textOf = (bytes?: Uint8Array) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw invalidArgument(`${name} is not ${encoding} text; name its encoding with --encoding`);
    }
  };
  const stream =
    path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: READ_BYTES });
  for await (const bytes of stream) {
    onBytes(bytes.length);
    yield textOf(bytes);
  }
  yield textOf();
}

async function* divide(parts: AsyncIterable<string>, name: string, { whole }: ReadOptions) {
  let unfinished = "";
  for await (const part of parts) {
    // A CR at the very end may be half of a CRLF.
    const end = whole ? 0 : Math.max(part.lastIndexOf("\n"), part.slice(0, -1).lastIndexOf("\r")) + 1;
    if (end > 0) {
      yield (unfinished + part.slice(0, end)).match(LINES) as string[];
      unfinished = "";
    }
    unfinished += part.slice(end);
    checkLimit(whole ? name : `a line of ${name}`, unfinished.length, MAX_TEXT);
  }
  yield whole ? [unfinished] : (unfinished.match(LINES) ?? []);
}
