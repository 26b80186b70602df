import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { fromBytes } from "../text/utf8.js";

export interface Normalizer {
  /** Returns the text itself if nothing changes, or else a scratch text. */
  normalize(text: Text): Text;
}

export function normalizeAll(normalizers: readonly Normalizer[], text: Text): Text {
  let result = text;
  for (let index = 0; index < normalizers.length && result.end > result.start; index++) {
    result = normalizers[index].normalize(result);
  }
  return result;
}

export function normalizeString(normalizers: readonly Normalizer[], string: string): string {
  if (normalizers.length === 0) return string;
  try {
    const { bytes, start, end } = normalizeAll(normalizers, scratch.text(false).load(string));
    return fromBytes(bytes, start, end);
  } finally {
    scratch.release(string.length);
  }
}
