import type { Pieces } from "../text/pieces.js";
import type { Text } from "../text/text.js";
import type { WordEncoder } from "./model.js";
import type { TokenBuffer } from "./token-buffer.js";

const SLOT_BITS = 18;
const MAX_WORDS = 1 << (SLOT_BITS - 1);
const POOL_SIZE = 1 << 20;
const INLINE_BYTES = 15;
const INLINE_TOKENS = 3;
const MAX_WORD_BYTES = 127;

// A slot is eight integers. The first four hold a word's bytes, with their count in the top byte; for a longer
// word they hold its hash and where its bytes are in the pool. Then come the number of tokens, with a byte
// above it for the end of each of three, and three ids; more tokens than that are in the pool.
const SLOT_SIZE = 8;
const LAST_KEY = 3;
const COUNTS = 4;
const IDS = 5;

/** For each length, four masks that keep that many bytes. */
const MASKS = Int32Array.from({ length: 4 * (INLINE_BYTES + 1) }, (_, index) => {
  const bytes = Math.min(Math.max((index >> 2) - 4 * (index & 3), 0), 4);
  return 2 ** (8 * bytes) - 1;
});

/** Differs by process, so that no text can be made of colliding words. */
const [M0, M1, M2, M3] = Array.from({ length: 4 }, () => (Math.random() * 2 ** 32) | 1);

function slotOf(k0: number, k1: number, k2: number, k3: number): number {
  const sum = (Math.imul(k0, M0) + Math.imul(k1, M1) + Math.imul(k2, M2) + Math.imul(k3, M3)) | 0;
  return (Math.imul(sum ^ (sum >>> 15), 0x9e3779b1) >>> (32 - SLOT_BITS)) << 3;
}

/** Remembers the tokens of recent words in 12 MB, and starts over when that is full. */
export class WordCache {
  readonly #encoder: WordEncoder;
  readonly #slots = new Int32Array(SLOT_SIZE << SLOT_BITS);
  readonly #pool = new Int32Array(POOL_SIZE);
  readonly #keeps: boolean;
  #wordCount = 0;
  #poolEnd = 0;

  /** Without `keeps`, every word goes to the encoder. */
  constructor(encoder: WordEncoder, keeps: boolean) {
    this.#encoder = encoder;
    this.#keeps = keeps;
  }

  /** Appends the ids of all the words. Only with `totals` are their ends filled in, and the count after each word. */
  encodeWords(words: Pieces, tokens: TokenBuffer, totals?: Int32Array): void {
    const { text, bounds, count } = words;
    for (let word = 0; word < count; word++) {
      tokens.reserve(text.end - bounds[word << 1] + INLINE_TOKENS);
      word = this.#encodeKnown(words, word, tokens, totals);
      if (word === count) break;
      this.encodeWord(text, bounds[word << 1], bounds[(word << 1) | 1], tokens);
      if (totals) totals[word] = tokens.length;
    }
  }

  /** Stops at a word that is not short, or not in its first slot. Having no calls keeps the loop tight. */
  #encodeKnown(words: Pieces, first: number, tokens: TokenBuffer, totals: Int32Array | undefined): number {
    const { bounds, count } = words;
    const { view } = words.text;
    const slots = this.#slots;
    const { ids, ends } = tokens;
    let { length } = tokens;
    let word = first;
    for (; word < count; word++) {
      const start = bounds[word << 1];
      const size = (bounds[(word << 1) | 1] - start) | 0;
      if (size > INLINE_BYTES) break;
      const k0 = view.getInt32(start, true) & MASKS[size << 2];
      const k1 = view.getInt32((start + 4) | 0, true) & MASKS[(size << 2) | 1];
      const k2 = view.getInt32((start + 8) | 0, true) & MASKS[(size << 2) | 2];
      const k3 = (view.getInt32((start + 12) | 0, true) & MASKS[(size << 2) | 3]) | (size << 24);
      const slot = slotOf(k0, k1, k2, k3);
      const differs =
        (slots[slot] ^ k0) | (slots[slot | 1] ^ k1) | (slots[slot | 2] ^ k2) | (slots[slot | 3] ^ k3);
      const counts = slots[slot | COUNTS];
      const tokenCount = counts & 0xff;
      if (differs !== 0 || tokenCount > INLINE_TOKENS) break;
      // Copying all three is quicker than asking how many there are.
      ids[length] = slots[slot | IDS];
      ids[(length + 1) | 0] = slots[slot | (IDS + 1)];
      ids[(length + 2) | 0] = slots[slot | (IDS + 2)];
      if (totals !== undefined) {
        ends[length] = start + ((counts >> 8) & 0xff);
        ends[length + 1] = start + ((counts >> 16) & 0xff);
        ends[length + 2] = start + (counts >> 24);
        totals[word] = length + tokenCount;
      }
      length = (length + tokenCount) | 0;
    }
    tokens.length = length;
    return word;
  }

  /** Appends the ids and the ends of one word's tokens. */
  encodeWord(text: Text, start: number, end: number, tokens: TokenBuffer): void {
    const size = end - start;
    if (size > MAX_WORD_BYTES || !this.#keeps) {
      this.#encoder.encode(text, start, end, tokens);
      return;
    }
    if (this.#wordCount === MAX_WORDS || this.#poolEnd > POOL_SIZE - 3 * MAX_WORD_BYTES) this.#clear();
    const slot =
      size <= INLINE_BYTES ? this.#findShort(text.view, start, size) : this.#findLong(text.view, start, size);
    if (this.#slots[slot | LAST_KEY] !== 0) {
      this.#read(slot, start, tokens);
      return;
    }
    const first = tokens.length;
    this.#encoder.encode(text, start, end, tokens);
    const count = tokens.length - first;
    // `encodeWords` makes room for one token per byte, and an end has to fit in a byte.
    if (count > 0 && count <= size && tokens.ends[tokens.length - 1] === end && !tokens.endsAreLost) {
      this.#write(slot, text.view, start, size, tokens, first);
    }
  }

  #clear(): void {
    this.#slots.fill(0);
    this.#wordCount = this.#poolEnd = 0;
  }

  /** The word's slot, or else a free one in which the first three parts of its key are filled in. */
  #findShort(view: DataView, start: number, size: number): number {
    const slots = this.#slots;
    const k0 = keyPart(view, start, size, 0);
    const k1 = keyPart(view, start, size, 1);
    const k2 = keyPart(view, start, size, 2);
    const k3 = keyPart(view, start, size, 3) | (size << 24);
    let slot = slotOf(k0, k1, k2, k3);
    for (; slots[slot | LAST_KEY] !== 0; slot = (slot + SLOT_SIZE) & (slots.length - 1)) {
      if (slots[slot] === k0 && slots[slot | 1] === k1 && slots[slot | 2] === k2 && slots[slot | 3] === k3)
        return slot;
    }
    slots[slot] = k0;
    slots[slot | 1] = k1;
    slots[slot | 2] = k2;
    return slot;
  }

  #findLong(view: DataView, start: number, size: number): number {
    const slots = this.#slots;
    const pool = this.#pool;
    // The bytes are put where they would be kept. The last four may overlap those before them.
    const key = this.#poolEnd;
    const parts = (size + 3) >> 2;
    let hash = M1;
    for (let part = 0; part < parts; part++) {
      pool[key + part] = view.getInt32(start + Math.min(part << 2, size - 4), true);
      hash = Math.imul(hash ^ (hash >>> 15) ^ pool[key + part], M0);
    }
    let slot = slotOf(hash, 0, 0, size);
    for (; slots[slot | LAST_KEY] !== 0; slot = (slot + SLOT_SIZE) & (slots.length - 1)) {
      if (slots[slot] !== hash || slots[slot | LAST_KEY] !== size << 24) continue;
      let part = 0;
      while (part < parts && pool[slots[slot | 1] + part] === pool[key + part]) part++;
      if (part === parts) return slot;
    }
    slots[slot] = hash;
    slots[slot | 1] = key;
    return slot;
  }

  #read(slot: number, start: number, tokens: TokenBuffer): void {
    const slots = this.#slots;
    const counts = slots[slot | COUNTS];
    const count = counts & 0xff;
    tokens.reserve(count);
    const { ids, ends, length } = tokens;
    for (let index = 0; index < count; index++) {
      if (count <= INLINE_TOKENS) {
        ids[length + index] = slots[slot + IDS + index];
        ends[length + index] = start + ((counts >> (8 * index + 8)) & 0xff);
      } else {
        const packed = this.#pool[slots[slot | IDS] + index];
        ids[length + index] = packed >>> 7;
        ends[length + index] = start + (packed & MAX_WORD_BYTES);
      }
    }
    tokens.length += count;
  }

  #write(
    slot: number,
    view: DataView,
    start: number,
    size: number,
    tokens: TokenBuffer,
    first: number,
  ): void {
    const slots = this.#slots;
    const { ids, ends } = tokens;
    const count = tokens.length - first;
    this.#wordCount++;
    slots[slot | LAST_KEY] = (size << 24) | (size <= INLINE_BYTES ? keyPart(view, start, size, 3) : 0);
    if (size > INLINE_BYTES) this.#poolEnd += (size + 3) >> 2;
    slots[slot | COUNTS] = count;
    slots[slot | IDS] = this.#poolEnd;
    for (let index = 0; index < count; index++) {
      const end = ends[first + index] - start;
      if (count > INLINE_TOKENS) this.#pool[this.#poolEnd++] = (ids[first + index] << 7) | end;
      else {
        slots[slot + IDS + index] = ids[first + index];
        slots[slot | COUNTS] |= end << (8 * index + 8);
      }
    }
  }
}

function keyPart(view: DataView, start: number, size: number, part: number): number {
  return view.getInt32(start + 4 * part, true) & MASKS[4 * size + part];
}
