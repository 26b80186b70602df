import { checkLimit, invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";
import { addExtension, Packr } from "msgpackr";
import type { MessageCodec } from "./messages.js";
import { EXTENSIONS, type Extension } from "./msgpack-extensions.js";
import { scan, type Tally } from "./msgpack-scan.js";
import { Float } from "./msgpack-types.js";

const MAX_DEPTH: Limit = { name: "MAX_DEPTH", max: 100, unit: "levels" };

/** An extension's bytes. They are packed and unpacked outside msgpackr, so that one limit counts all nesting. */
class Packed {
  constructor(
    readonly extension: Extension,
    readonly bytes: Uint8Array,
  ) {}
}

// msgpackr finds an extension by class, so each code needs its own.
const PACKERS = EXTENSIONS.map((extension) => {
  const Class = class extends Packed {};
  addExtension({
    Class,
    type: extension.code,
    pack: (packed: Packed) => packed.bytes,
    unpack: (bytes) => new Packed(extension, bytes),
  });
  return { extension, Class };
});

/** A number in a given 8-byte form, where msgpackr would choose a form other than Python's. */
class Wide {
  constructor(readonly value: number | bigint) {}
}

type Reserve = (size: number) => { targetView: DataView; position: number };

function writeWide({ value }: Wide, reserve: Reserve): void {
  const { targetView, position } = reserve(9);
  if (typeof value === "number") {
    targetView.setUint8(position, 0xcb);
    targetView.setFloat64(position + 1, value);
  } else {
    targetView.setUint8(position, value < 0 ? 0xd3 : 0xcf);
    targetView.setBigUint64(position + 1, value);
  }
}

// This writes in place and returns nothing, so the type code never reaches the wire.
addExtension({ Class: Wide, type: 0x5f, pack: writeWide as never, unpack: (bytes) => bytes });

const packr = new Packr({
  useRecords: false,
  variableMapSize: true,
  encodeUndefinedAsNil: true,
  mapsAsObjects: false,
  structuredClone: false,
  int64AsType: "bigint",
});

/** A long list of these is passed as it is: a mapped copy would hold each number as an object. */
const isPlainNumber = (value: unknown) => typeof value === "number" && value >= -(2 ** 31) && value < 2 ** 32;

function prepareInteger(value: number | bigint): number | Wide {
  if (value >= -(2 ** 31) && value < 2 ** 32) return Number(value);
  if (value < -(2n ** 63n) || value >= 2n ** 64n) throw invalidArgument(`${value} does not fit in 64 bits`);
  return new Wide(BigInt(value));
}

/** Rewrites a value so that msgpackr writes the bytes that Python would. */
function prepare(value: unknown, depth: number): unknown {
  if (typeof value === "number") return Number.isSafeInteger(value) ? prepareInteger(value) : value;
  if (typeof value === "bigint") return prepareInteger(value);
  if (value == null || typeof value === "string" || typeof value === "boolean") return value;
  if (value instanceof Uint8Array) return value;
  if (value instanceof Float) return new Wide(value.value);
  checkLimit("a msgpack value", depth, MAX_DEPTH);
  const inner = (item: unknown) => prepare(item, depth + 1);
  if (Array.isArray(value)) return value.every(isPlainNumber) ? value : value.map(inner);
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [inner(key), inner(item)]));
  for (const { extension, Class } of PACKERS) {
    if (value instanceof extension.Class)
      return new Class(extension, packr.pack(inner(extension.toContent(value))));
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) {
    throw invalidArgument(`msgpack cannot hold a ${prototype.constructor?.name}`);
  }
  const map = new Map();
  for (const key of Object.keys(value)) map.set(key, inner((value as Record<string, unknown>)[key]));
  return map;
}

function revive(value: unknown, depth: number, tally: Tally): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Uint8Array) return new Uint8Array(value.buffer, value.byteOffset, value.length);
  checkLimit("a msgpack value", depth, MAX_DEPTH);
  const inner = (item: unknown) => revive(item, depth + 1, tally);
  if (Array.isArray(value)) return value.every(isPlainNumber) ? value : value.map(inner);
  if (value instanceof Packed) return value.extension.fromContent(inner(unpack(value.bytes, tally)));
  if (!(value instanceof Map)) throw invalidArgument("malformed msgpack: the byte 0xc1 is never used");
  const entries: [unknown, unknown][] = [];
  for (const [key, item] of value) entries.push([inner(key), inner(item)]);
  return entries.every(([key]) => typeof key === "string") ? Object.fromEntries(entries) : new Map(entries);
}

function unpack(bytes: Uint8Array, tally: Tally): unknown {
  scan(bytes, tally);
  // msgpackr stores a property on its input, so it gets a view of its own.
  return packr.unpack(bytes.subarray());
}

/**
 * hivemind's `MSGPackSerializer`. Maps with only string keys are read as objects, others as `Map`;
 * integers past 2^53 as `bigint`; bytes as views of the input.
 */
export const msgpack: MessageCodec<unknown> = {
  encode: (value) => packr.pack(prepare(value, 0)),
  decode(bytes) {
    try {
      const tally = { values: 0, objects: 0 };
      return revive(unpack(bytes, tally), 0, tally);
    } catch (error) {
      if (error instanceof PollenError) throw error;
      throw invalidArgument(`malformed msgpack: ${messageOf(error)}`, { cause: error });
    }
  },
};
