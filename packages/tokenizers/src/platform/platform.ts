import type { HubOptions } from "@pollen-ml/hub";
import type { Chunk, EncodedChunk } from "../batch/chunk.js";

export interface CallOptions {
  readonly signal?: AbortSignal;
}

/** Other threads that can encode with one tokenizer. */
export interface Helpers {
  /** How many may help a caller that allows this many threads in all. */
  countFor(threads: number | undefined): number;
  /** Starts them if need be, without waiting. */
  start(count: number): void;
  /** Returns nothing if none of the first `count` has room. The promise gives nothing if the thread failed. */
  offer(chunk: Chunk, count: number): Promise<EncodedChunk | undefined> | undefined;
  stop(): Promise<void>;
}

/** The files of a model, on the hub or in a folder. */
export interface ModelFiles {
  /** Nothing if there is no such file. */
  read(name: string): Promise<Uint8Array | undefined>;
}

/** What differs between Node and a browser. `#platform` resolves to one or the other. */
export interface Platform {
  readFile(path: string | URL, options: CallOptions): Promise<Uint8Array>;
  /** Decoded as UTF-8, a part at a time. */
  streamFile(path: string, options: CallOptions): AsyncIterable<string>;
  writeFile(path: string, text: string, options: CallOptions): Promise<void>;
  /** Fetches a URL unless it was fetched before. */
  download(url: URL, options: DownloadOptions): Promise<Uint8Array>;
  openModel(reference: string, options: HubOptions): Promise<ModelFiles>;
  helpers(definition: () => string): Helpers | undefined;
  isUtf8(bytes: Uint8Array): boolean;
  /** Reads the start of these bytes as `fromBytes` does, in the quickest way there is. */
  textReader(bytes: Uint8Array): (length: number) => string;
  yieldToEvents(): Promise<void>;
}

export type DownloadOptions = Pick<HubOptions, "signal" | "refresh" | "cacheDirectory">;
