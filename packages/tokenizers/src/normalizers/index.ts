import type { Stage } from "../config/stage.js";
import { marks, toLowercase } from "../unicode/classes.js";
import { bertNormalizer } from "./bert.js";
import { byteSpeller } from "./byte-level.js";
import { CharMap } from "./char-map.js";
import { nmt } from "./nmt.js";
import { normalForm } from "./normal-form.js";
import type { Normalizer } from "./normalizer.js";
import { precompiled } from "./precompiled.js";
import { prepend } from "./prepend.js";
import { replace } from "./replace.js";
import { strip } from "./strip.js";

export const NORMALIZERS: Stage<Normalizer> = {
  field: "normalizer",
  parts: "normalizers",
  types: {
    BertNormalizer: bertNormalizer,
    ByteLevel: byteSpeller,
    Lowercase: () => new CharMap(toLowercase),
    NFC: () => normalForm("NFC"),
    NFD: () => normalForm("NFD"),
    NFKC: () => normalForm("NFKC"),
    NFKD: () => normalForm("NFKD"),
    Nmt: nmt,
    Precompiled: precompiled,
    Prepend: (fields) => prepend(fields.string("prepend")),
    Replace: replace,
    Strip: strip,
    StripAccents: () => new CharMap((char) => (marks().has(char) ? [] : [char])),
  },
  typeByField: {
    clean_text: "BertNormalizer",
    strip_left: "Strip",
    precompiled_charsmap: "Precompiled",
    pattern: "Replace",
    prepend: "Prepend",
  },
};
