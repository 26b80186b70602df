import { invalidArgument, throwIfAborted } from "@pollen-ml/core";
import { platform } from "#platform";
import { Fields } from "../config/fields.js";
import { type EncodeOptions, type Input, type Settings, sequencesOf } from "../encoding/options.js";
import type { Pipeline } from "../pipeline/pipeline.js";
import type { Sequence } from "../pipeline/text-to-tokens.js";
import type { Helpers } from "../platform/platform.js";
import { encodeChunk } from "./chunk.js";
import { Rows, type Share } from "./rows.js";

export interface BatchOptions extends EncodeOptions {
  /** The most threads to use, the calling one included. The default is one for each core, up to 8. */
  readonly threads?: number;
  readonly signal?: AbortSignal;
}

/** About a millisecond of work, which is how long a batch holds up the event loop. */
const CHUNK_CHARS = 1 << 16;
/** What a sequence costs besides its characters. */
const SEQUENCE_CHARS = 32;
/** Threads start once batches of several chunks have added up to the time that starting takes. */
const CHUNKS_BEFORE_THREADS = 32;

/** Encodes batches a chunk at a time. Workers take the chunks that they have room for, and this thread the rest. */
export class BatchEncoder {
  readonly #pipeline: Pipeline;
  readonly #helpers: Helpers | undefined;
  #chunksSeen = 0;

  constructor(pipeline: Pipeline) {
    this.#pipeline = pipeline;
    this.#helpers = platform.helpers(() => pipeline.format());
  }

  async encode(inputs: readonly Input[], settings: Settings, options: BatchOptions): Promise<Rows[]> {
    if (!Array.isArray(inputs)) throw invalidArgument("a batch must be a list of inputs");
    throwIfAborted(options.signal);
    const { splitsSpecial, findsDetails, unit } = settings;
    const shares = shareOut(inputs);
    const helperCount = this.#startHelpers(shares.length, options);
    const results = new Array<Rows>(shares.length);
    const pending: Promise<void>[] = [];

    for (const [index, share] of shares.entries()) {
      const chunk = { sequences: share.sequences, splitsSpecial, unit: findsDetails ? unit : undefined };
      const finish = (encoded = encodeChunk(this.#pipeline.toTokens, chunk)) => {
        results[index] = new Rows(share, encoded, settings);
      };
      const isLast = index + 1 === shares.length;
      // The last chunk stays here, as this thread would otherwise only wait.
      const offered = isLast ? undefined : this.#helpers?.offer(chunk, helperCount);
      if (offered) {
        const done = offered.then(finish);
        // A failure is thrown below, unless an earlier one ends the call first.
        done.catch(() => {});
        pending.push(done);
        continue;
      }
      finish();
      if (!isLast) await platform.yieldToEvents();
      throwIfAborted(options.signal);
    }
    if (pending.length > 0) await Promise.all(pending);
    return results;
  }

  async stop(): Promise<void> {
    await this.#helpers?.stop();
  }

  #startHelpers(chunkCount: number, options: BatchOptions): number {
    const threads = options.threads === undefined ? undefined : new Fields(options, "").count("threads");
    if (!this.#helpers || chunkCount < 2) return 0;
    const count = Math.max(0, Math.min(this.#helpers.countFor(threads), chunkCount - 1));
    this.#chunksSeen += chunkCount;
    if (count > 0 && this.#chunksSeen >= CHUNKS_BEFORE_THREADS) this.#helpers.start(count);
    return count;
  }
}

function shareOut(inputs: readonly Input[]): Share[] {
  const shares: Share[] = [];
  for (let index = 0; index < inputs.length; ) {
    const sequences: Sequence[] = [];
    const firsts = [0];
    for (let chars = 0; chars < CHUNK_CHARS && index < inputs.length; index++) {
      for (const sequence of sequencesOf(inputs[index])) {
        sequences.push(sequence);
        chars += SEQUENCE_CHARS + sequence.length * (typeof sequence === "string" ? 1 : SEQUENCE_CHARS);
      }
      firsts.push(sequences.length);
    }
    shares.push({ sequences, firsts });
  }
  return shares;
}
