import type { VocabTable } from "../config/model-tables.js";
import { lazy } from "../lazy.js";
import { StringIndex } from "../text/string-index.js";
import type { StringList } from "../text/string-list.js";
import { Trie } from "../text/trie.js";
import { toBytes } from "../text/utf8.js";

export const NO_TOKEN = -1;

/** A model's tokens. They stay as bytes, and become strings only when one is asked for. */
export class Vocabulary {
  readonly tokens: StringList;
  /** The id of each entry of `tokens`. */
  readonly ids: Int32Array;
  readonly #index = lazy(() => new StringIndex(this.tokens));
  readonly #entryOfId = lazy(() => this.#invert());
  readonly #names = lazy(() => new Array<string | undefined>(this.idCount));
  #trie: Trie | undefined;

  constructor({ tokens, ids }: VocabTable) {
    this.tokens = tokens;
    this.ids = ids;
  }

  get size(): number {
    return this.tokens.count;
  }

  /** One more than the highest id. */
  get idCount(): number {
    return this.#entryOfId().length;
  }

  /** A trie from tokens to ids. Once it exists it also serves `idOf`, which saves building the hash index. */
  trie(): Trie {
    this.#trie ??= new Trie(this.tokens, this.ids);
    return this.#trie;
  }

  find(bytes: Uint8Array, start: number, end: number): number {
    if (this.#trie && end > start) return this.#trie.get(bytes, start, end);
    const entry = this.#index().find(bytes, start, end);
    return entry < 0 ? NO_TOKEN : this.ids[entry];
  }

  idOf(token: string): number {
    const bytes = toBytes(token);
    return this.find(bytes, 0, bytes.length);
  }

  /** The id's index in `tokens`, or -1. */
  entryOf(id: number): number {
    return (this.#entryOfId()[id] ?? 0) - 1;
  }

  tokenOf(id: number): string | undefined {
    const entry = this.entryOf(id);
    if (entry < 0) return undefined;
    const names = this.#names();
    names[id] ??= this.tokens.get(entry);
    return names[id];
  }

  *entries(): Generator<[token: string, id: number]> {
    for (let entry = 0; entry < this.size; entry++) yield [this.tokens.get(entry), this.ids[entry]];
  }

  #invert(): Int32Array {
    let highest = -1;
    for (let entry = 0; entry < this.size; entry++) highest = Math.max(highest, this.ids[entry]);
    const entries = new Int32Array(highest + 1);
    for (let entry = 0; entry < this.size; entry++) entries[this.ids[entry]] = entry + 1;
    return entries;
  }
}
