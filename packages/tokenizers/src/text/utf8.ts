// These read only well-formed UTF-8, which is all that the pipeline holds.

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A lone surrogate becomes U+FFFD. */
export function toBytes(text: string): Uint8Array {
  return encoder.encode(text);
}

export function toBytesInto(text: string, target: Uint8Array): number {
  return encoder.encodeInto(text, target).written;
}

/** Keeps a leading BOM, and turns invalid bytes into U+FFFD. */
export function fromBytes(bytes: Uint8Array, start = 0, end = bytes.length): string {
  return decoder.decode(end - start === bytes.length ? bytes : bytes.subarray(start, end));
}

/** The size in bytes of the character that begins with this byte. */
export function charSize(lead: number): number {
  return lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

export function charAt(bytes: Uint8Array, at: number): number {
  const lead = bytes[at];
  if (lead < 0x80) return lead;
  const second = bytes[at + 1] & 0x3f;
  if (lead < 0xe0) return ((lead & 0x1f) << 6) | second;
  const rest = (second << 6) | (bytes[at + 2] & 0x3f);
  if (lead < 0xf0) return ((lead & 0x0f) << 12) | rest;
  return ((lead & 0x07) << 18) | (rest << 6) | (bytes[at + 3] & 0x3f);
}

/** Where the character that ends at `end` begins. */
export function charBefore(bytes: Uint8Array, end: number): number {
  let at = end - 1;
  while ((bytes[at] & 0xc0) === 0x80) at--;
  return at;
}

export function countChars(bytes: Uint8Array, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at += charSize(bytes[at])) count++;
  return count;
}

/** Returns the position after the character. */
export function writeChar(bytes: Uint8Array, at: number, char: number): number {
  if (char < 0x80) {
    bytes[at] = char;
    return at + 1;
  }
  const size = char < 0x800 ? 2 : char < 0x10000 ? 3 : 4;
  let rest = char;
  for (let index = size - 1; index > 0; index--, rest >>= 6) bytes[at + index] = 0x80 | (rest & 0x3f);
  bytes[at] = (0xf00 >> size) | rest;
  return at + size;
}

export function codePoints(text: string): number[] {
  return Array.from(text, (char) => char.codePointAt(0) as number);
}
