import { readSpelledBytes } from "../text/byte-alphabet.js";
import { StringList } from "../text/string-list.js";
import { fromBytes, toBytes } from "../text/utf8.js";
import type { Decoder } from "./decoder.js";

export const byteLevel: Decoder = {
  decode(tokens) {
    const all = new StringList();
    for (const bytes of tokens.map((token) => readSpelledBytes(toBytes(token))))
      all.add(bytes, 0, bytes.length);
    return [fromBytes(all.bytes, 0, all.byteLength)];
  },
};
