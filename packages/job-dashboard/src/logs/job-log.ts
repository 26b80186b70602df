import { type FSWatcher, watch } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { Bell } from "../timers.js";
import { type LogChunk, LogReader } from "./reader.js";
import type { LogName } from "./segments.js";

/** Polling covers the time before the job's folder exists, and file systems that send no events. */
const POLL_UNWATCHED_MS = 50;
const POLL_WATCHED_MS = 1000;

export interface JobLife {
  hasEnded(): boolean;
  /** Returns the function that removes the listener. */
  onEnd(listener: () => void): () => void;
  readonly closing: AbortSignal;
}

/** The log of one job, which can be followed to the job's end. */
export class JobLog extends LogReader {
  readonly #life: JobLife;

  constructor(folder: string, name: LogName, life: JobLife) {
    super(folder, name);
    this.#life = life;
  }

  /** Everything that is kept, as text. */
  text(): AsyncGenerator<string> {
    return decode(this.read());
  }

  /** The same, and then new text until the job has ended and its final status is readable. */
  follow({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<string> {
    return decode(this.#follow(signal));
  }

  /** Resolves once the log reaches past `offset` or the job has ended. */
  async waitForMore(offset: number, signal?: AbortSignal): Promise<void> {
    for await (const end of this.#growth(signal)) if (end > offset) return;
  }

  async *#follow(signal?: AbortSignal): AsyncGenerator<LogChunk> {
    let offset = 0;
    for await (const end of this.#growth(signal)) {
      if (end > offset) yield* this.read(offset, end);
      offset = end;
    }
  }

  /** Yields the log's end whenever it may have moved, and a last time after the job's end. */
  async *#growth(signal?: AbortSignal): AsyncGenerator<number> {
    const bell = new Bell();
    const stopListening = this.#life.onEnd(bell.ring);
    let watcher: FSWatcher | undefined;
    try {
      while (!this.#life.hasEnded()) {
        this.#life.closing.throwIfAborted();
        watcher ??= tryWatch(this.folder, bell.ring);
        yield this.extent().end;
        await bell.wait(watcher ? POLL_WATCHED_MS : POLL_UNWATCHED_MS, signal);
      }
      yield this.extent().end;
    } finally {
      watcher?.close();
      stopListening();
    }
  }
}

function tryWatch(folder: string, listener: () => void): FSWatcher | undefined {
  try {
    return watch(folder, listener).on("error", listener);
  } catch {
    return undefined;
  }
}

/** Bytes that are not UTF-8 become U+FFFD, and what rotation has deleted becomes a note. */
async function* decode(chunks: AsyncIterable<LogChunk>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let expected = 0;
  for await (const { offset, bytes } of chunks) {
    if (offset > expected) {
      yield `${decoder.end()}${expected > 0 ? "\n" : ""}[${offset - expected} bytes of this log are no longer kept]\n`;
    }
    expected = offset + bytes.length;
    const text = decoder.write(bytes);
    if (text) yield text;
  }
  const rest = decoder.end();
  if (rest) yield rest;
}
