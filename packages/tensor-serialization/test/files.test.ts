import { PollenError } from "@pollen-ml/core";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  fromNpy,
  fromSafetensors,
  fromValues,
  npyHeader,
  openSafetensors,
  toNpy,
  toSafetensors,
  toValues,
} from "../src/index.js";
import { damaged, FIXED_DTYPES, tensors } from "./arbitrary-tensors.js";

function readsOrRefuses(read, files) {
  fc.assert(
    fc.property(damaged(files), (file) => {
      try {
        read(file);
      } catch (error) {
        expect(error).toBeInstanceOf(PollenError);
      }
    }),
    { numRuns: 500 },
  );
}

describe(".npy", () => {
  const numeric = tensors(FIXED_DTYPES.filter((dtype) => dtype !== "BF16"));
  const npy = (descr, order, shape, data) => {
    const text = `{'descr': ${descr}, 'fortran_order': ${order}, 'shape': ${shape}}`;
    return Buffer.from([0x93, ...Buffer.from("NUMPY"), 1, 0, text.length, 0, ...Buffer.from(text), ...data]);
  };

  test("any numeric tensor survives", () => {
    fc.assert(fc.property(numeric, (tensor) => void expect(fromNpy(toNpy(tensor))).toEqual(tensor)));
  });

  test("strings survive, and BF16 is widened", () => {
    expect(toValues(fromNpy(toNpy(fromValues("BYTES", [3], ["", "a\0b", "日本"]))))).toEqual([
      "",
      "a\0b",
      "日本",
    ]);
    expect(fromNpy(toNpy(fromValues("BF16", [1], [1.5])))).toEqual(fromValues("FP32", [1], [1.5]));
    expect(() => toNpy(fromValues("BYTES", [1], ["a\0"]))).toThrow("ends in a zero byte");
  });

  test("big-endian, column-major data is put in order", () => {
    const file = npy("'>u2'", "True", "(2, 3)", [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]);
    expect(toValues(fromNpy(file))).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test("data of any width and shape is put in order", () => {
    const shapes = fc.array(fc.integer({ min: 0, max: 19 }), { minLength: 1, maxLength: 3 });
    fc.assert(
      fc.property(shapes, fc.constantFrom(1, 2, 4, 8), (shape, width) => {
        const count = shape.reduce((product, size) => product * size);
        const data = Buffer.alloc(count * width);
        const expected = Array.from({ length: count }, (_, index) => index % 2 ** Math.min(16, 8 * width));
        for (const [index, value] of expected.entries()) {
          let [place, rest] = [0, index];
          for (const size of shape.toReversed())
            [place, rest] = [place * size + (rest % size), Math.floor(rest / size)];
          data.writeUIntBE(value, (place + 1) * width - Math.min(width, 2), Math.min(width, 2));
        }
        const file = npy(`'>u${width}'`, "True", `(${shape},)`, data);
        expect(toValues(fromNpy(file)).map(Number)).toEqual(expected);
      }),
    );
  });

  test("the header's length does not depend on the rows", () => {
    for (let rank = 0; rank < 30; rank++) {
      const row = new Array(rank).fill(7);
      expect(npyHeader("FP32", [0, ...row]).length).toBe(npyHeader("FP32", [2 ** 50, ...row]).length);
    }
  });

  test.each([
    [npy("'|O'", "False", "(1,)", []), "dtype '|O' is not"],
    [npy("[('a', '<f4')]", "False", "(1,)", []), "dtype '[('a', '<f4')]' is not"],
    [npy("'<f4'", "False", "(1000000000000,)", [0]), "needs 4000000000000 bytes of data, got 1"],
    [Buffer.from("PK\x03\x04 and so on"), "such as .npz"],
  ])("a bad file is refused (%#)", (file, message) => expect(() => fromNpy(file)).toThrow(message));

  test("damage never escapes as another kind of error", () => readsOrRefuses(fromNpy, numeric.map(toNpy)));
});

describe("safetensors", () => {
  const names = fc.oneof(fc.string(), fc.constant("__proto__"));
  const collections = fc
    .array(fc.tuple(names, tensors(FIXED_DTYPES)), { maxLength: 4 })
    .map(Object.fromEntries);
  const withHeader = (header, dataBytes) => {
    const json = Buffer.from(JSON.stringify(header));
    return Buffer.from([json.length, 0, 0, 0, 0, 0, 0, 0, ...json, ...Buffer.alloc(dataBytes)]);
  };
  const entry = (start, end, dtype = "U8") => ({ dtype, shape: [end - start], data_offsets: [start, end] });

  test("any tensors and metadata survive, as views", () => {
    fc.assert(
      fc.property(collections, fc.dictionary(fc.string(), fc.string()), (given, metadata) => {
        const file = toSafetensors(given, metadata);
        const read = fromSafetensors(file);
        expect(read).toEqual({ tensors: given, metadata });
        for (const { data } of Object.values(read.tensors)) expect(data.buffer).toBe(file.buffer);
      }),
    );
  });

  test("a reader fetches only the header and the tensor asked for", async () => {
    const small = fromValues("INT8", [1], [7]);
    const file = toSafetensors({ small, large: fromValues("FP32", [1000], new Array(1000).fill(0)) });
    let fetched = 0;
    const read = async (offset, length) => {
      fetched += length;
      return file.slice(offset, offset + length);
    };
    const reader = await openSafetensors({ size: file.length, read });
    expect(await reader.read("small")).toEqual(small);
    expect(fetched).toBe(file.length - 4000);
    await expect(reader.read("other")).rejects.toThrow("no tensor 'other'");
  });

  test.each([
    [withHeader({ a: entry(0, 4), b: entry(2, 6) }, 6), "tensor 'b' must start at byte"],
    [withHeader({ a: entry(0, 4) }, 2), "the safetensors file needs"],
    [withHeader({ a: entry(0, 4, "F32") }, 4), "needs 16 bytes, got 4"],
    [withHeader({ a: entry(0, 4, "F8_E4M3") }, 4), "unsupported type F8_E4M3"],
    [withHeader([], 0), "not a JSON object"],
    [Buffer.from("version https://git-lfs"), "not a safetensors file"],
  ])("a bad file is refused (%#)", (file, message) => expect(() => fromSafetensors(file)).toThrow(message));

  test("damage never escapes as another kind of error", () =>
    readsOrRefuses(
      fromSafetensors,
      collections.map((given) => toSafetensors(given)),
    ));
});
