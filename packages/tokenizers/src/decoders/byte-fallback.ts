import { platform } from "#platform";
import { fromBytes } from "../text/utf8.js";
import type { Decoder } from "./decoder.js";

/** The byte that a token such as `<0x0A>` stands for. */
export function fallbackByte(token: string): number | undefined {
  return /^<0x[\da-fA-F+][\da-fA-F]>$/.test(token) ? Number.parseInt(token.slice(3, 5), 16) : undefined;
}

/** Joins runs of byte tokens. A run that is not UTF-8 gives one U+FFFD for each of its bytes. */
export const byteFallback: Decoder = {
  decode(tokens) {
    const output: string[] = [];
    let run: number[] = [];
    const endRun = () => {
      if (run.length === 0) return;
      const bytes = new Uint8Array(run);
      for (const part of platform.isUtf8(bytes) ? [fromBytes(bytes)] : run.map(() => "\ufffd"))
        output.push(part);
      run = [];
    };
    for (const token of tokens) {
      const byte = fallbackByte(token);
      if (byte === undefined) {
        endRun();
        output.push(token);
      } else run.push(byte);
    }
    endRun();
    return output;
  },
};
