import fc from "fast-check";
import { expect, test } from "vitest";
import { Float, msgpack, Tuple } from "../src/hivemind/index.js";
import { scan } from "../src/hivemind/msgpack-scan.js";
import { damaged } from "./arbitrary-tensors.js";

const hex = (value) => Buffer.from(msgpack.encode(value)).toString("hex");

const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, true, false),
    fc.maxSafeInteger(),
    fc.integer({ min: -70_000, max: 70_000 }),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n - 1n }),
    fc.double().filter((number) => number !== 0),
    fc.string({ unit: "grapheme", maxLength: 100, size: "max" }),
    fc.uint8Array({ maxLength: 300, size: "max" }),
    fc.array(tie("value"), { maxLength: 20, size: "max" }),
    fc.array(tie("value")).map((items) => new Tuple(items)),
    fc.dictionary(fc.string(), tie("value"), { noNullPrototype: true }),
  ),
}));

/** The tokens of a value, outside its extensions. */
function countTokens(value) {
  const isMap = value?.constructor === Object;
  const items = Array.isArray(value) ? value : isMap ? Object.entries(value).flat() : [];
  return items.reduce((sum, item) => sum + countTokens(item), 1);
}

test("values come back, and the scan sees each token once", () => {
  fc.assert(
    fc.property(values, (value) => {
      const bytes = msgpack.encode(value);
      expect(msgpack.decode(bytes)).toEqual(value);
      const tally = { values: 0, objects: 0 };
      scan(bytes, tally);
      expect(tally.values).toBe(countTokens(value));
    }),
    { examples: [[["é".repeat(40_000), new Uint8Array(70_000).fill(0xd4), Array(70_000).fill(1), 1]]] },
  );
});

test("tuples, floats and wide integers have Python's bytes", () => {
  expect([new Tuple([1, 2]), new Tuple([]), new Float(5), 2 ** 32].map(hex)).toEqual([
    "c70340920102",
    "d44090",
    "cb4014000000000000",
    "cf0000000100000000",
  ]);
});

test("damaged input is read or gets a coded error", () => {
  fc.assert(
    fc.property(damaged(values.map((value) => new Uint8Array(msgpack.encode(value)))), (bytes) => {
      try {
        msgpack.decode(bytes);
      } catch (error) {
        expect(error.name).toBe("PollenError");
      }
    }),
    { numRuns: 300 },
  );
});

test("depth, counts and foreign extensions are refused", () => {
  const listOf = (count, token) => {
    const bytes = Buffer.alloc(5 + count, token);
    bytes[0] = 0xdd;
    bytes.writeUInt32BE(count, 1);
    return bytes;
  };
  expect(() => msgpack.decode(listOf(2 ** 20, 0x80))).toThrow(/MAX_OBJECTS/);
  expect(() => msgpack.decode(listOf(2 ** 24, 1))).toThrow(/MAX_VALUES/);
  const half = new Tuple(Array(2 ** 18).fill([]));
  expect(() => msgpack.decode(msgpack.encode([half, half]))).toThrow(/MAX_OBJECTS/);
  expect(() => msgpack.decode(Buffer.from(`${"91".repeat(200)}01`, "hex"))).toThrow(/MAX_DEPTH/);
  expect(() => msgpack.decode(Buffer.from("d4724091a16101", "hex"))).toThrow(/extension 114/);
  expect(() => msgpack.encode(new Date())).toThrow(/cannot hold a Date/);
});
