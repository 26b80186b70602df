import type { Fields } from "../config/fields.js";
import type { Stage } from "../config/stage.js";
import { readPrependScheme } from "../pre-tokenizers/metaspace.js";
import { byteFallback } from "./byte-fallback.js";
import { byteLevel } from "./byte-level.js";
import { ctc } from "./ctc.js";
import { type Decoder, eachToken, fuse, replaceText } from "./decoder.js";
import { replace } from "./replace.js";
import { strip } from "./strip.js";
import { wordPiece } from "./word-piece.js";

function endOfWord(fields: Fields): Decoder {
  const suffix = fields.string("suffix", "</w>");
  return eachToken((token, { isLast }) => replaceText(token, suffix, isLast ? "" : " "));
}

function metaspace(fields: Fields): Decoder {
  const mark = fields.char("replacement");
  const prepended = readPrependScheme(fields) !== "never";
  return eachToken((token, { isFirst }) => replaceText(token, mark, isFirst && prepended ? "" : " "));
}

/** What a tokenizer without a decoder does. */
export const joinWithSpaces: Decoder = eachToken((token, { isFirst }) => (isFirst ? token : ` ${token}`));

export const DECODERS: Stage<Decoder> = {
  field: "decoder",
  parts: "decoders",
  types: {
    BPEDecoder: endOfWord,
    ByteFallback: () => byteFallback,
    ByteLevel: () => byteLevel,
    CTC: ctc,
    Fuse: () => fuse,
    Metaspace: metaspace,
    Replace: replace,
    Strip: strip,
    WordPiece: wordPiece,
  },
  typeByField: {
    suffix: "BPEDecoder",
    replacement: "Metaspace",
    trim_offsets: "ByteLevel",
    prefix: "WordPiece",
    pad_token: "CTC",
    pattern: "Replace",
    stop: "Strip",
  },
};
