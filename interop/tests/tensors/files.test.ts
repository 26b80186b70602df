import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  float16ToFloat32,
  float32ToFloat16,
  fromNpy,
  fromSafetensors,
  fromValues,
  toNpy,
  toSafetensors,
  toValues,
} from "@pollen-ml/tensor-serialization";
import { afterAll, expect, test } from "vitest";
import { python } from "../../support/python.js";

const NUMPY_TYPES = {
  BOOL: "?",
  UINT8: "u1",
  UINT16: "u2",
  UINT32: "u4",
  UINT64: "u8",
  INT8: "i1",
  INT16: "i2",
  INT32: "i4",
  INT64: "i8",
  FP16: "f2",
  FP32: "f4",
  FP64: "f8",
};
const folder = mkdtempSync(join(tmpdir(), "tensors-"));
const read = (name) => readFileSync(join(folder, name));
const write = (name, bytes) => writeFileSync(join(folder, name), bytes);
const ramp = (dtype) =>
  fromValues(
    dtype,
    [2, 3, 4],
    Array.from({ length: 24 }, (_, i) => (dtype === "BOOL" ? i % 2 === 1 : i)),
  );
const tensors = Object.fromEntries(Object.keys(NUMPY_TYPES).map((dtype) => [dtype, ramp(dtype)]));

afterAll(() => rmSync(folder, { recursive: true }));

test("numpy and safetensors read what we write", () => {
  for (const [dtype, tensor] of Object.entries(tensors)) write(`ours-${dtype}.npy`, toNpy(tensor));
  write("ours-scalar.npy", toNpy(fromValues("FP64", [], [1.5])));
  write("ours-strings.npy", toNpy(fromValues("BYTES", [2], ["", "日本"])));
  write("ours.safetensors", toSafetensors({ ...tensors, BF16: ramp("BF16") }, { note: "é" }));
  const script = join(import.meta.dirname, "peer.py");
  expect(() => execFileSync(python("triton"), [script, folder, JSON.stringify(NUMPY_TYPES)])).not.toThrow();
});

test("we read what they write, in either byte order and axis order", () => {
  expect(fromSafetensors(read("theirs.safetensors"))).toEqual({ tensors, metadata: { note: "é" } });
  for (const [dtype, tensor] of Object.entries(tensors)) {
    expect(fromNpy(read(`theirs-${dtype}.npy`))).toEqual(tensor);
    expect(fromNpy(read(`theirs-${dtype}-turned.npy`))).toEqual(tensor);
  }
  expect(toValues(fromNpy(read("theirs-strings.npy")))).toEqual(["", "日本😀"]);
  expect(fromNpy(read("theirs-version-3.npy")).shape).toEqual([0, 3]);
});

test("float16 rounds and widens exactly as numpy's does", () => {
  const { doubles, singles, from_doubles, from_singles, every_half, widened } = fromSafetensors(
    read("rounding.safetensors"),
  ).tensors;
  const differences = (ours, theirs) => theirs.data.filter((value, i) => value !== ours[i]).length;
  expect(differences(float32ToFloat16(singles.data), from_singles)).toBe(0);
  expect(differences(fromValues("FP16", doubles.shape, doubles.data).data, from_doubles)).toBe(0);
  expect(differences(float16ToFloat32(every_half.data), widened)).toBe(0);
});
