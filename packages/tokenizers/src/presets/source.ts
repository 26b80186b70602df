import { invalidArgument, messageOf } from "@pollen-ml/core";
import { platform } from "#platform";
import type { DownloadOptions } from "../platform/platform.js";

/** A file: its path, its URL, or its contents as bytes. */
export type Source = string | URL | Uint8Array;

export async function readSource(source: Source, options: DownloadOptions): Promise<Uint8Array> {
  if (source instanceof Uint8Array) return new Uint8Array(source);
  const isRemote = /^https?:\/\//i.test(String(source)) && URL.canParse(String(source));
  return isRemote ? platform.download(new URL(source), options) : platform.readFile(source, options);
}

export async function readText(source: Source, options: DownloadOptions): Promise<string> {
  const bytes = await readSource(source, options);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    const name = source instanceof Uint8Array ? "a file of the tokenizer" : source;
    throw invalidArgument(`${name} is not UTF-8 text; save it as UTF-8`, { cause });
  }
}

/** A token may hold a CR, so a lone one ends lines only in a file that has no LF. */
export async function readLines(source: Source, options: DownloadOptions): Promise<string[]> {
  const text = await readText(source, options);
  return text.split(text.includes("\n") ? /\r?\n/ : "\r");
}

export function parseJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalidArgument(`${name} is damaged: ${messageOf(error)}`);
  }
}
