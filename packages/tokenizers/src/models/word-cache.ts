import type { Pieces } from "../text/pieces.js";
import type { Text } from "../text/text.js";
import type { WordEncoder } from "./model.js";
import type { TokenBuffer } from "./token-buffer.js";

const SLOT_BITS = 18;
const SLOT_MASK = (1 << SLOT_BITS) - 1;
const MAX_WORDS = 1 << (SLOT_BITS - 1);
const ENTRIES_LENGTH = 1 << 21;
const SHORT_BYTES = 15;
const END_BITS = 7;
const MAX_WORD_BYTES = (1 << END_BITS) - 1;
/** In Chinese or Japanese a longer word is a clause, which seldom recurs. */
const CLAUSE_BYTES = 24;
/** This many tokens are copied without asking how many there are. */
const USUAL_TOKENS = 3;

// Entries lie end to end in the order that words were first seen, which keeps the common ones close together.
// An entry begins with a key of four integers: a short word's bytes, with their count in the top byte, or a long
// word's hash and size. Then come the number of tokens, each token's id above its end, and a long word's bytes.
const COUNT = 4;
const TOKENS = 5;
const MAX_ENTRY_LENGTH = TOKENS + 2 * MAX_WORD_BYTES;
/** An entry of zeros, which is no word's key. */
const NO_ENTRY = 0;

/** For each length, four masks that keep that many bytes. */
const MASKS = Int32Array.from({ length: 4 * (SHORT_BYTES + 1) }, (_, index) => {
  const bytes = Math.min(Math.max((index >> 2) - 4 * (index & 3), 0), 4);
  return 2 ** (8 * bytes) - 1;
});

/** Differs by process, so that no text can be made of colliding words. */
const [M0, M1, M2, M3] = Array.from({ length: 4 }, () => (Math.random() * 2 ** 32) | 1);

function slotOf(k0: number, k1: number, k2: number, k3: number): number {
  const sum = (Math.imul(k0, M0) + Math.imul(k1, M1) + Math.imul(k2, M2) + Math.imul(k3, M3)) | 0;
  return Math.imul(sum ^ (sum >>> 15), 0x9e3779b1) >>> (32 - SLOT_BITS);
}

/** Remembers the tokens of recent words in up to 9 MB, and starts over when that is full. */
export class WordCache {
  readonly #encoder: WordEncoder;
  /** A hash table of the entries' positions. */
  readonly #slots = new Int32Array(1 << SLOT_BITS);
  readonly #entries = new Int32Array(ENTRIES_LENGTH);
  readonly #keeps: boolean;
  #wordCount = 0;
  #entriesEnd = TOKENS;

  /** Without `keeps`, every word goes to the encoder. */
  constructor(encoder: WordEncoder, keeps: boolean) {
    this.#encoder = encoder;
    this.#keeps = keeps;
  }

  /** Appends the ids of all the words. `totals` gets the count of tokens after each word. */
  encodeWords(words: Pieces, tokens: TokenBuffer, findsEnds: boolean, totals?: Int32Array): void {
    const { text, bounds, count } = words;
    for (let word = 0; word < count; word++) {
      tokens.reserve(text.end - bounds[word << 1] + USUAL_TOKENS);
      word = this.#encodeKnown(words, word, tokens, findsEnds, totals);
      if (word === count) break;
      this.#encodeWord(text, bounds[word << 1], bounds[(word << 1) | 1], tokens);
      if (totals) totals[word] = tokens.length;
    }
  }

  /** Stops at a word that is long, of many tokens or not in its first slot. Having no calls keeps the loop tight. */
  #encodeKnown(
    words: Pieces,
    first: number,
    tokens: TokenBuffer,
    findsEnds: boolean,
    totals?: Int32Array,
  ): number {
    const { bounds, count } = words;
    const { view } = words.text;
    const slots = this.#slots;
    const entries = this.#entries;
    const { ids, ends } = tokens;
    let { length } = tokens;
    let word = first;
    for (; word < count; word++) {
      const start = bounds[word << 1];
      const size = (bounds[(word << 1) | 1] - start) | 0;
      if (size > SHORT_BYTES) break;
      const k0 = view.getInt32(start, true) & MASKS[size << 2];
      const k1 = view.getInt32((start + 4) | 0, true) & MASKS[(size << 2) | 1];
      const k2 = view.getInt32((start + 8) | 0, true) & MASKS[(size << 2) | 2];
      const k3 = (view.getInt32((start + 12) | 0, true) & MASKS[(size << 2) | 3]) | (size << 24);
      // The mask changes nothing, but tells the compiler that the sums below cannot overflow.
      const entry = slots[slotOf(k0, k1, k2, k3)] & (ENTRIES_LENGTH - 1);
      const differs =
        (entries[entry] ^ k0) |
        (entries[entry + 1] ^ k1) |
        (entries[entry + 2] ^ k2) |
        (entries[entry + 3] ^ k3);
      const tokenCount = entries[entry + COUNT];
      if (differs !== 0 || tokenCount > USUAL_TOKENS) break;
      const t0 = entries[entry + TOKENS];
      const t1 = entries[entry + TOKENS + 1];
      const t2 = entries[entry + TOKENS + 2];
      ids[length] = t0 >>> END_BITS;
      ids[(length + 1) | 0] = t1 >>> END_BITS;
      ids[(length + 2) | 0] = t2 >>> END_BITS;
      if (findsEnds) {
        ends[length] = start + (t0 & MAX_WORD_BYTES);
        ends[length + 1] = start + (t1 & MAX_WORD_BYTES);
        ends[length + 2] = start + (t2 & MAX_WORD_BYTES);
        if (totals !== undefined) totals[word] = length + tokenCount;
      }
      length = (length + tokenCount) | 0;
    }
    tokens.length = length;
    return word;
  }

  /** Appends the ids and the ends of one word's tokens. */
  #encodeWord(text: Text, start: number, end: number, tokens: TokenBuffer): void {
    const size = end - start;
    if (size > MAX_WORD_BYTES || !this.#keeps || (size > CLAUSE_BYTES && endsInCjk(text.bytes, end))) {
      this.#encoder.encode(text, start, end, tokens);
      return;
    }
    if (this.#wordCount === MAX_WORDS || this.#entriesEnd > ENTRIES_LENGTH - MAX_ENTRY_LENGTH) this.#clear();
    const slot = this.#find(text.view, start, size);
    if (this.#slots[slot] !== NO_ENTRY) {
      this.#read(this.#slots[slot], start, tokens);
      return;
    }
    const first = tokens.length;
    this.#encoder.encode(text, start, end, tokens);
    const count = tokens.length - first;
    // `encodeWords` makes room for one token per byte, and an end has to fit in its bits.
    if (count > 0 && count <= size && tokens.ends[tokens.length - 1] === end && !tokens.endsAreLost) {
      this.#slots[slot] = this.#write(text.view, start, size, tokens, first);
    }
  }

  #clear(): void {
    this.#slots.fill(NO_ENTRY);
    this.#wordCount = 0;
    this.#entriesEnd = TOKENS;
  }

  /** The word's slot, or else a free one. It leaves the key where the next entry would begin. */
  #find(view: DataView, start: number, size: number): number {
    const slots = this.#slots;
    const entries = this.#entries;
    const isShort = size <= SHORT_BYTES;
    const k0 = isShort ? keyPart(view, start, size, 0) : hashLong(view, start, size);
    const k1 = isShort ? keyPart(view, start, size, 1) : 0;
    const k2 = isShort ? keyPart(view, start, size, 2) : 0;
    const k3 = (isShort ? keyPart(view, start, size, 3) : 0) | (size << 24);
    let slot = slotOf(k0, k1, k2, k3);
    for (; slots[slot] !== NO_ENTRY; slot = (slot + 1) & SLOT_MASK) {
      const entry = slots[slot];
      const hasKey =
        entries[entry] === k0 &&
        entries[entry + 1] === k1 &&
        entries[entry + 2] === k2 &&
        entries[entry + 3] === k3;
      if (hasKey && (isShort || this.#hasBytes(entry, view, start, size))) return slot;
    }
    const next = this.#entriesEnd;
    entries[next] = k0;
    entries[next + 1] = k1;
    entries[next + 2] = k2;
    entries[next + 3] = k3;
    return slot;
  }

  #hasBytes(entry: number, view: DataView, start: number, size: number): boolean {
    const entries = this.#entries;
    let kept = entry + TOKENS + entries[entry + COUNT];
    for (let at = 0; at < size; at += 4)
      if (entries[kept++] !== fourBytes(view, start, size, at)) return false;
    return true;
  }

  #read(entry: number, start: number, tokens: TokenBuffer): void {
    const entries = this.#entries;
    const count = entries[entry + COUNT];
    tokens.reserve(count);
    const { ids, ends, length } = tokens;
    for (let index = 0; index < count; index++) {
      const token = entries[entry + TOKENS + index];
      ids[length + index] = token >>> END_BITS;
      ends[length + index] = start + (token & MAX_WORD_BYTES);
    }
    tokens.length += count;
  }

  /** Completes the entry that `#find` began, and returns its position. */
  #write(view: DataView, start: number, size: number, tokens: TokenBuffer, first: number): number {
    const entries = this.#entries;
    const { ids, ends, length } = tokens;
    const entry = this.#entriesEnd;
    let end = entry + TOKENS;
    entries[entry + COUNT] = length - first;
    for (let index = first; index < length; index++)
      entries[end++] = (ids[index] << END_BITS) | (ends[index] - start);
    for (let at = 0; size > SHORT_BYTES && at < size; at += 4)
      entries[end++] = fourBytes(view, start, size, at);
    this.#entriesEnd = end;
    this.#wordCount++;
    return entry;
  }
}

/** From U+3000 to U+9FFF. */
function endsInCjk(bytes: Uint8Array, end: number): boolean {
  return bytes[end - 3] >= 0xe3 && bytes[end - 3] <= 0xe9;
}

function keyPart(view: DataView, start: number, size: number, part: number): number {
  return view.getInt32(start + 4 * part, true) & MASKS[4 * size + part];
}

/** Of a long word. The last four may overlap those before them. */
function fourBytes(view: DataView, start: number, size: number, at: number): number {
  return view.getInt32(start + Math.min(at, size - 4), true);
}

function hashLong(view: DataView, start: number, size: number): number {
  let hash = M1;
  for (let at = 0; at < size; at += 4)
    hash = Math.imul(hash ^ (hash >>> 15) ^ fourBytes(view, start, size, at), M0);
  return hash;
}
