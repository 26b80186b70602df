import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import { EXTENSIONS } from "./msgpack-extensions.js";

const MAX_VALUES: Limit = { name: "MAX_VALUES", max: 2 ** 24, unit: "values" };
/** An empty map is one byte on the wire and some 300 in memory. */
const MAX_OBJECTS: Limit = { name: "MAX_OBJECTS", max: 2 ** 19, unit: "maps, arrays and byte strings" };

/** What one message has held so far, with the contents of its extensions. */
export interface Tally {
  values: number;
  objects: number;
}

interface Layout {
  /** The size of the length that follows the token. */
  readonly prefix?: number;
  /** Bytes to pass over besides that length. */
  readonly fixed?: number;
  readonly kind?: "object" | "extension";
}

function layoutOf(token: number): Layout {
  if (token < 0x80 || token >= 0xe0) return {};
  if (token < 0xa0) return { kind: "object" };
  if (token < 0xc0) return { fixed: token - 0xa0 };
  if (token < 0xc4) return {};
  if (token < 0xc7) return { prefix: 1 << (token - 0xc4), kind: "object" };
  if (token < 0xca) return { prefix: 1 << (token - 0xc7), fixed: 1, kind: "extension" };
  if (token < 0xcc) return { fixed: 4 << (token - 0xca) };
  if (token < 0xd4) return { fixed: 1 << (token & 3) };
  if (token < 0xd9) return { fixed: 1 + (1 << (token - 0xd4)), kind: "extension" };
  if (token < 0xdc) return { prefix: 1 << (token - 0xd9) };
  return { fixed: 2 << (token & 1), kind: "object" };
}

const LAYOUTS = Array.from({ length: 256 }, (_, token) => ({
  prefix: 0,
  fixed: 0,
  kind: undefined,
  ...layoutOf(token),
}));
const CODES = new Set(EXTENSIONS.map(({ code }) => code));

/**
 * Walks the tokens without building anything, so that a message is refused before it takes memory, and
 * before msgpackr acts on one of its own extensions. Other faults are left for msgpackr to find.
 */
export function scan(bytes: Uint8Array, tally: Tally): void {
  for (let at = 0; at < bytes.length; tally.values++) {
    const { prefix, fixed, kind } = LAYOUTS[bytes[at++]];
    let length = 0;
    for (const end = at + prefix; at < end; at++) length = length * 256 + bytes[at];
    if (kind) tally.objects++;
    if (kind === "extension" && at < bytes.length && !CODES.has(bytes[at])) {
      throw invalidArgument(`msgpack holds extension ${bytes[at]}, which hivemind does not write`);
    }
    at += length + fixed;
  }
  checkLimit("a msgpack message", tally.values, MAX_VALUES);
  checkLimit("a msgpack message", tally.objects, MAX_OBJECTS);
}
