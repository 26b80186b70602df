import type { Fields } from "../config/fields.js";
import { type PostProcessor, type SpecialTokens, slotFor } from "./post-processor.js";

/** Reads `[token, id]`. */
export function readMarker(fields: Fields, name: string): SpecialTokens {
  const pair = fields.tuple(name);
  return { tokens: [pair.string("0")], ids: Uint32Array.of(pair.id("1")) };
}

/** `[CLS] A [SEP] B [SEP]` */
export function bert(fields: Fields): PostProcessor {
  const cls = readMarker(fields, "cls");
  const sep = readMarker(fields, "sep");
  return (groups, addSpecialTokens) =>
    groups.map((group, index) => {
      if (!addSpecialTokens) return group;
      return index === 0 ? [slotFor(cls, 0), ...group, slotFor(sep, 0)] : [...group, slotFor(sep, 1)];
    });
}
