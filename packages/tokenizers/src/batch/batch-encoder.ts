import { invalidArgument } from "@pollen-ml/core";
import { platform } from "#platform";
import { throwIfAborted } from "../abort.js";
import { Fields } from "../config/fields.js";
import { arrangeSequences } from "../encoding/encode.js";
import { EncodedSequence } from "../encoding/encoded-sequence.js";
import type { Run } from "../encoding/layout.js";
import { type EncodeOptions, type Input, type Settings, sequencesOf } from "../encoding/options.js";
import type { Pipeline } from "../pipeline/pipeline.js";
import type { Sequence } from "../pipeline/text-to-tokens.js";
import type { Helpers } from "../platform/platform.js";
import { type Chunk, type EncodedChunk, encodeChunk } from "./chunk.js";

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

  /** The runs of each input, truncated but not padded. */
  async encode(inputs: readonly Input[], settings: Settings, options: BatchOptions): Promise<Run[][]> {
    if (!Array.isArray(inputs)) throw invalidArgument("a batch must be a list of inputs");
    throwIfAborted(options.signal);
    const groups = inputs.map(sequencesOf);
    const bounds = chunkBounds(groups);
    const helperCount = this.#startHelpers(bounds.length - 1, options);
    const results = new Array<Run[]>(inputs.length);
    const pending: Promise<void>[] = [];

    for (let index = 1; index < bounds.length; index++) {
      const first = bounds[index - 1];
      const members = groups.slice(first, bounds[index]);
      const chunk = toChunk(members, settings);
      const finish = (encoded = encodeChunk(this.#pipeline.toTokens, chunk)) => {
        arrangeChunk(members, encoded, settings, (member, runs) => {
          results[first + member] = runs;
        });
      };
      // The last chunk stays here, as this thread would otherwise only wait.
      const offered = index + 1 < bounds.length ? this.#helpers?.offer(chunk, helperCount) : undefined;
      if (offered) {
        const done = offered.then(finish);
        // A failure is thrown below, unless an earlier one ends the call first.
        done.catch(() => {});
        pending.push(done);
        continue;
      }
      finish();
      if (index + 1 < bounds.length) await platform.yieldToEvents();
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

function chunkBounds(groups: Sequence[][]): number[] {
  const bounds = [0];
  for (let index = 0, chars = 0; index < groups.length; index++) {
    for (const sequence of groups[index]) {
      chars += SEQUENCE_CHARS + sequence.length * (typeof sequence === "string" ? 1 : SEQUENCE_CHARS);
    }
    if (chars < CHUNK_CHARS && index + 1 < groups.length) continue;
    bounds.push(index + 1);
    chars = 0;
  }
  return bounds;
}

function toChunk(members: Sequence[][], { splitsSpecial, findsDetails, unit }: Settings): Chunk {
  const sequences: Sequence[] = [];
  for (const group of members) for (const sequence of group) sequences.push(sequence);
  return { sequences, splitsSpecial, unit: findsDetails ? unit : undefined };
}

function arrangeChunk(
  members: Sequence[][],
  { ids, ends, details }: EncodedChunk,
  settings: Settings,
  keep: (member: number, runs: Run[]) => void,
): void {
  let index = 0;
  const wrap = (sequence: Sequence) => {
    const own = ids.subarray(index === 0 ? 0 : ends[index - 1], ends[index]);
    return new EncodedSequence(sequence, settings, own, details[index++]);
  };
  for (let member = 0; member < members.length; member++) {
    keep(member, arrangeSequences(members[member].map(wrap), settings));
  }
}
