import type { Fields } from "../config/fields.js";
import { lazy } from "../lazy.js";
import { fallbackToken } from "../text/byte-alphabet.js";
import { NO_TOKEN, type Vocabulary } from "./vocabulary.js";

/** The id of `unk_token`. A vocabulary that lacks it, as before training, fails only once it is needed. */
export function unknownId(fields: Fields, vocabulary: Vocabulary, fallback?: string): () => number {
  const token = fields.string("unk_token", fallback);
  return lazy(() => {
    const id = vocabulary.idOf(token);
    if (id === NO_TOKEN) throw fields.error("unk_token", `'${token}' is needed but is not in the vocabulary`);
    return id;
  });
}

/** The tokens `<0x00>` to `<0xFF>`, which can stand in for unknown text. */
export class ByteFallback {
  readonly ids: Int32Array;

  constructor(vocabulary: Vocabulary) {
    this.ids = Int32Array.from({ length: 256 }, (_, byte) => vocabulary.idOf(fallbackToken(byte)));
  }

  covers(bytes: Uint8Array, start: number, end: number): boolean {
    for (let at = start; at < end; at++) if (this.ids[bytes[at]] === NO_TOKEN) return false;
    return true;
  }
}
