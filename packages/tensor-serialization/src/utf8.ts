const encoder = new TextEncoder();
/** The most for one UTF-16 unit. */
const MAX_BYTES_PER_UNIT = 3;
const SLAB_BYTES = 16 * 1024;

/** Strings as UTF-8; bytes pass as they are. Short strings share buffers, since one each costs ten times the rest. */
export function encodeTexts(texts: readonly (string | Uint8Array)[]): Uint8Array[] {
  let free = new Uint8Array(0);
  return texts.map((text, index) => {
    if (typeof text !== "string") return text;
    const room = MAX_BYTES_PER_UNIT * text.length;
    if (room > free.length) {
      const size = Math.min(SLAB_BYTES, room * (texts.length - index));
      if (size < 2 * room) return encoder.encode(text);
      free = new Uint8Array(size);
    }
    const { written } = encoder.encodeInto(text, free);
    const bytes = free.subarray(0, written);
    free = free.subarray(written);
    return bytes;
  });
}
