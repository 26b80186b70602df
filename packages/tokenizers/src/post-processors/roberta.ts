import type { Fields } from "../config/fields.js";
import { readMarker } from "./bert.js";
import { byteLevel } from "./byte-level.js";
import { type PostProcessor, slotFor } from "./post-processor.js";

/** `<s> A </s> </s> B </s>`, all of type 0. */
export function roberta(fields: Fields): PostProcessor {
  const cls = slotFor(readMarker(fields, "cls"), 0);
  const sep = slotFor(readMarker(fields, "sep"), 0);
  const trim = byteLevel(fields);
  return (groups, addSpecialTokens) =>
    trim(groups, addSpecialTokens).map((group, index) => {
      if (!addSpecialTokens) return group.map((slot) => ({ ...slot, typeId: 0 }));
      return [
        index === 0 ? cls : sep,
        ...group.map((slot) => ({ ...slot, typeId: 0, overflowTypeId: 0 })),
        sep,
      ];
    });
}
