import { charAt, charSize, countChars } from "./utf8.js";

function isVisible(byte: number): boolean {
  return (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
}

let nextStandIn = 0x100;

/** GPT-2's visible character for each byte. A space is `Ġ`. */
export const BYTE_CHARS: readonly string[] = Array.from({ length: 256 }, (_, byte) =>
  String.fromCharCode(isVisible(byte) ? byte : nextStandIn++),
);

const BYTE_OF_CHAR: number[] = new Array(nextStandIn).fill(-1);
for (const [byte, char] of BYTE_CHARS.entries()) BYTE_OF_CHAR[char.charCodeAt(0)] = byte;

/** The byte that a character stands for, or -1. */
export function byteOfChar(char: number): number {
  return char < BYTE_OF_CHAR.length ? BYTE_OF_CHAR[char] : -1;
}

export function spellBytes(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => BYTE_CHARS[byte]).join("");
}

/** The bytes that a token spells. One with a character outside the alphabet stands for its own UTF-8. */
export function readSpelledBytes(token: Uint8Array, start = 0, end = token.length): Uint8Array {
  const bytes = new Uint8Array(countChars(token, start, end));
  for (let at = start, index = 0; at < end; at += charSize(token[at])) {
    const byte = byteOfChar(charAt(token, at));
    if (byte < 0) return token.slice(start, end);
    bytes[index++] = byte;
  }
  return bytes;
}

/** SentencePiece's token for a byte, such as `<0x0A>`. */
export function fallbackToken(byte: number): string {
  return `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`;
}
