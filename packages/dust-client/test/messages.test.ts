import { PollenError } from "@pollen-ml/core";
import { fromValues, toRaw } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";
import { expect, test } from "vitest";
import { PollenInference } from "../src/index.js";

const codec = PollenInference.methods.rpc_infer.request;
const name = fc.stringMatching(/^[a-zé.]{1,8}$/);
const vector = (dtype, element) =>
  fc.array(element).map((values) => fromValues(dtype, [values.length], values));
const tensor = fc.oneof(
  vector("FP64", fc.double()),
  vector("UINT8", fc.nat(255)),
  vector("INT64", fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  vector("BYTES", fc.string()),
);
const value = fc.oneof(
  fc.boolean(),
  fc.string(),
  fc.maxSafeInteger(),
  fc.bigInt(2n ** 53n + 1n, 2n ** 64n - 1n),
);
const request = fc.record(
  {
    inputs: fc.dictionary(name, tensor, { maxKeys: 4 }),
    id: fc.string(),
    parameters: fc.dictionary(name, value, { noNullPrototype: true }),
    timeoutMicros: fc.maxSafeNat(),
    sequence: fc.record({ id: fc.oneof(fc.string(), fc.nat()), start: fc.boolean(), end: fc.boolean() }),
    bid: fc.double({ min: 0, noNaN: true }),
  },
  { requiredKeys: ["inputs"] },
);
const plain = ({ inputs, ...fields }) => ({
  ...fields,
  inputs: Object.entries(inputs).map(([key, each]) => [key, each.dtype, each.shape, [...toRaw(each)]]),
});

test("a call survives the wire at any alignment", () => {
  const property = fc.property(request, fc.nat(7), (sent, offset) => {
    const bytes = Buffer.concat([Buffer.alloc(offset), codec.encode({ model: "id", request: sent })]);
    expect(plain(codec.decode(bytes.subarray(offset)).request)).toEqual(plain(sent));
  });
  fc.assert(property);
});

test("a damaged call is read or refused with a coded error", () => {
  const property = fc.property(request, fc.nat(), fc.nat(255), fc.boolean(), (sent, at, byte, cut) => {
    const bytes = codec.encode({ model: "id", request: sent });
    bytes[at % bytes.length] = byte;
    try {
      codec.decode(cut ? bytes.subarray(0, at % bytes.length) : bytes);
    } catch (error) {
      expect(error).toBeInstanceOf(PollenError);
    }
  });
  fc.assert(property, { numRuns: 2000 });
});
