import type { Stage } from "../config/stage.js";
import { readPattern } from "../regex/compile.js";
import {
  bertPreTokenizer,
  delimiterSplit,
  digits,
  punctuationSplit,
  whitespace,
  whitespaceSplit,
} from "./by-class.js";
import { byteLevel } from "./byte-level.js";
import { fixedLength } from "./fixed-length.js";
import { Metaspace } from "./metaspace.js";
import type { PreTokenizer } from "./pre-tokenizer.js";
import { readBehavior, Split } from "./split.js";
import { unicodeScripts } from "./unicode-scripts.js";

export const PRE_TOKENIZERS: Stage<PreTokenizer | PreTokenizer[]> = {
  field: "pre_tokenizer",
  parts: "pretokenizers",
  types: {
    BertPreTokenizer: bertPreTokenizer,
    ByteLevel: byteLevel,
    CharDelimiterSplit: (fields) => delimiterSplit(fields.char("delimiter")),
    Digits: (fields) => digits(fields.boolean("individual_digits", false)),
    FixedLength: fixedLength,
    Metaspace: (fields) => new Metaspace(fields),
    Punctuation: (fields) => punctuationSplit(readBehavior(fields, "Isolated")),
    Split: (fields) => new Split(readPattern(fields), readBehavior(fields), fields.boolean("invert", false)),
    UnicodeScripts: unicodeScripts,
    Whitespace: whitespace,
    WhitespaceSplit: whitespaceSplit,
  },
  typeByField: {
    replacement: "Metaspace",
    trim_offsets: "ByteLevel",
    delimiter: "CharDelimiterSplit",
    pattern: "Split",
    individual_digits: "Digits",
  },
};
