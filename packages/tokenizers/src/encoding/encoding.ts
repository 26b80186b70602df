import type { SpecialTokens } from "../post-processors/post-processor.js";
import { lengthOf, overflowOf, type Run } from "./layout.js";
import { LookUps } from "./look-ups.js";
import type { Settings } from "./options.js";
import type { Offsets } from "./trim-offsets.js";

/** What neighbouring encodings have in common. Each is little more than its row in this until it is read. */
export interface Frame {
  readonly settings: Settings;
  readonly paddedLength: number;
  readonly isOverflow?: boolean;
  runsOf(row: number): readonly Run[];
}

type Made = { -readonly [Name in keyof Encoding]?: Encoding[Name] } & {
  readonly runs: readonly Run[];
  lookUps?: LookUps[];
};

/** The tokens of a text or a pair, with what is known about them. Each list is made when it is first read. */
export class Encoding {
  /** The number of tokens, padding included. */
  readonly length: number;
  readonly #frame: Frame;
  readonly #row: number;
  /** Where the tokens that are not padding begin. */
  readonly #first: number;
  #madeSoFar: Made | undefined;

  constructor(frame: Frame, row: number, unpadded: number) {
    this.length = Math.max(unpadded, frame.paddedLength);
    this.#frame = frame;
    this.#row = row;
    this.#first = frame.settings.padding?.direction === "left" ? this.length - unpadded : 0;
  }

  get #made(): Made {
    this.#madeSoFar ??= { runs: this.#frame.runsOf(this.#row) };
    return this.#madeSoFar;
  }

  get #runs(): readonly Run[] {
    return this.#made.runs;
  }

  get ids(): Uint32Array {
    if (!this.#made.ids) {
      const ids = this.#numbers(this.#frame.settings.padding?.padId ?? 0, () => 0);
      let at = this.#first;
      for (const run of this.#runs) {
        if (run.end - run.start === run.ids.length) ids.set(run.ids, at);
        else ids.set(run.ids.subarray(run.start, run.end), at);
        at += run.end - run.start;
      }
      this.#made.ids = ids;
    }
    return this.#made.ids;
  }

  get typeIds(): Uint32Array {
    this.#made.typeIds ??= this.#numbers(this.#frame.settings.padding?.padTypeId ?? 0, (run) => run.typeId);
    return this.#made.typeIds;
  }

  /** Zero for padding, and one for the rest. */
  get attentionMask(): Uint32Array {
    this.#made.attentionMask ??= this.#numbers(0, () => 1);
    return this.#made.attentionMask;
  }

  /** One for padding and for what the post-processor added. */
  get specialTokensMask(): Uint32Array {
    this.#made.specialTokensMask ??= this.#numbers(1, (run) => Number(!run.sequence));
    return this.#made.specialTokensMask;
  }

  get tokens(): string[] {
    this.#made.tokens ??= this.#list(
      () => this.#frame.settings.padding?.padToken as string,
      ({ sequence, slot }, index) => sequence?.token(index) ?? (slot.content as SpecialTokens).tokens[index],
    );
    return this.#made.tokens;
  }

  /** Where each token is in its own sequence, or in its own word if the input was words. Added ones are at 0. */
  get offsets(): Offsets[] {
    this.#made.offsets ??= this.#findOffsets();
    return this.#made.offsets;
  }

  get wordIds(): (number | null)[] {
    this.#made.wordIds ??= this.#list(
      () => null,
      ({ sequence }, index) => sequence?.word(index) ?? null,
    );
    return this.#made.wordIds;
  }

  /** Which sequence of a pair each token comes from. */
  get sequenceIds(): (number | null)[] {
    // Without a post-processor, upstream counts the padding of a single sequence as part of it.
    const ofPadding = this.sequenceCount === 1 && !this.#frame.settings.pipeline.hasPostProcessor ? 0 : null;
    this.#made.sequenceIds ??= this.#list(
      () => ofPadding,
      ({ slot: { content } }) => (typeof content === "number" ? content : null),
    );
    return this.#made.sequenceIds;
  }

  get sequenceCount(): number {
    return this.#runs.some((run) => run.slot.content === 1) ? 2 : 1;
  }

  /** Encodings of what truncation cut off. */
  get overflowing(): Encoding[] {
    if (!this.#made.overflowing) {
      const { settings, paddedLength, isOverflow } = this.#frame;
      const rows = settings.truncation && !isOverflow ? overflowOf(this.#runs, settings.truncation) : [];
      const frame = { settings, paddedLength, isOverflow: true, runsOf: (row: number) => rows[row] };
      this.#made.overflowing = rows.map((runs, row) => new Encoding(frame, row, lengthOf(runs)));
    }
    return this.#made.overflowing;
  }

  tokenToSequence(token: number): number | undefined {
    return this.sequenceIds[token] ?? undefined;
  }

  tokenToChars(token: number): Offsets | undefined {
    return this.tokenToSequence(token) === undefined ? undefined : this.offsets[token];
  }

  tokenToWord(token: number): number | undefined {
    return this.wordIds[token] ?? undefined;
  }

  /** The first token of a word, and the one after its last. */
  wordToTokens(word: number, sequence = 0): [start: number, end: number] | undefined {
    return this.#lookUps(sequence).tokensOf(word);
  }

  wordToChars(word: number, sequence = 0): Offsets | undefined {
    const tokens = this.wordToTokens(word, sequence);
    return tokens && [this.offsets[tokens[0]][0], this.offsets[tokens[1] - 1][1]];
  }

  charToToken(offset: number, sequence = 0): number | undefined {
    return this.#lookUps(sequence).tokenAt(offset);
  }

  charToWord(offset: number, sequence = 0): number | undefined {
    const token = this.charToToken(offset, sequence);
    return token === undefined ? undefined : this.tokenToWord(token);
  }

  /** Every list as a plain array. */
  toJSON(): Record<string, unknown> {
    const { tokens, offsets, wordIds, sequenceIds } = this;
    return {
      ids: [...this.ids],
      tokens,
      offsets,
      typeIds: [...this.typeIds],
      attentionMask: [...this.attentionMask],
      specialTokensMask: [...this.specialTokensMask],
      wordIds,
      sequenceIds,
      overflowing: this.overflowing.map((encoding) => encoding.toJSON()),
    };
  }

  [Symbol.for("nodejs.util.inspect.custom")](): unknown {
    return this.toJSON();
  }

  #lookUps(sequence: number): LookUps {
    this.#made.lookUps ??= [];
    this.#made.lookUps[sequence] ??= new LookUps(this, sequence);
    return this.#made.lookUps[sequence];
  }

  #findOffsets(): Offsets[] {
    const offsets = new Array<Offsets>(this.length);
    let filled = 0;
    let at = this.#first;
    for (const { sequence, slot, start, end } of this.#runs) {
      if (sequence) {
        while (filled < at) offsets[filled++] = [0, 0];
        sequence.writeOffsets(start, end, slot.trims, offsets, at);
        filled += end - start;
      }
      at += end - start;
    }
    while (filled < this.length) offsets[filled++] = [0, 0];
    return offsets;
  }

  #numbers(ofPadding: number, ofRun: (run: Run) => number): Uint32Array {
    const numbers = new Uint32Array(this.length);
    if (ofPadding !== 0) numbers.fill(ofPadding);
    let at = this.#first;
    for (const run of this.#runs) {
      const value = ofRun(run);
      if (value !== ofPadding) numbers.fill(value, at, at + run.end - run.start);
      at += run.end - run.start;
    }
    return numbers;
  }

  #list<T>(ofPadding: () => T, ofToken: (run: Run, index: number) => T): T[] {
    const list: T[] = [];
    while (list.length < this.#first) list.push(ofPadding());
    for (const run of this.#runs) {
      for (let index = run.start; index < run.end; index++) list.push(ofToken(run, index));
    }
    while (list.length < this.length) list.push(ofPadding());
    return list;
  }
}
