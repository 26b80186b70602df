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
  return new TextDecoder().decode(await readSource(source, options));
}

export function parseJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalidArgument(`${name} is damaged: ${messageOf(error)}`);
  }
}
