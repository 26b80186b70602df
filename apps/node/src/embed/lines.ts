import { createReadStream } from "node:fs";
import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import type { InputOptions } from "../commands/embed.js";

export const MAX_RECORD: Limit = { name: "MAX_RECORD", max: 2 ** 22, unit: "characters" };

/** A file's text, a piece at a time, with any BOM gone and every line ending as "\n". */
export async function* readText(path: string, { encoding }: InputOptions): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const wrongEncoding = (problem: string) =>
    invalidArgument(
      `${path} ${problem}; name its encoding, as in --encoding utf-16le or --encoding windows-1252`,
    );
  let endedInReturn = false;
  const decode = (bytes?: Uint8Array) => {
    let text: string;
    try {
      text = decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw wrongEncoding(`is not ${encoding} text`);
    }
    if (text.includes("\0")) throw wrongEncoding(`holds a NUL character when read as ${encoding}`);
    const rest = endedInReturn && text.startsWith("\n") ? text.slice(1) : text;
    endedInReturn = text.endsWith("\r");
    return rest.replace(/\r\n?/g, "\n");
  };
  for await (const bytes of createReadStream(path)) yield decode(bytes);
  yield decode();
}

/** The lines after those that `--skip-lines` leaves out, with their numbers from 1. */
export async function* readLines(
  path: string,
  options: InputOptions,
): AsyncGenerator<[line: string, number: number]> {
  const { skipLines = 0 } = options;
  let unfinished = "";
  let number = 0;
  for await (const text of readText(path, options)) {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    checkLimit(`line ${number + 1} of ${path}`, lines[0].length, MAX_RECORD);
    unfinished = lines.pop() as string;
    for (const line of lines) if (++number > skipLines) yield [line, number];
  }
  if (unfinished && ++number > skipLines) yield [unfinished, number];
}
