import assert from "node:assert/strict";
import {
  fromNpy,
  fromRaw,
  fromSafetensors,
  fromValues,
  Tensor,
  toFloat32,
  toNpy,
  toRaw,
  toSafetensors,
  toValues,
} from "@pollen-ml/tensor-serialization";
import {
  Compression,
  deserializeTensorAsync,
  ExpertResponse,
  msgpack,
  serializeTensor,
  serializeTensorAsync,
  toTorchDtype,
} from "@pollen-ml/tensor-serialization/hivemind";
import type { Agent } from "../../../tests/hivemind/agent.js";
import { inPython, startHivemind } from "../../hivemind/sides.js";
import { stopAll } from "../../swarm/support.js";
import { type Sweep, sweepTable } from "../sweep.js";

type Row = Omit<Sweep, "via">;

const ELEMENTS = { unit: "elements", sizes: [1000, 400_000] } as const;
const STRINGS = { unit: "strings", sizes: [10, 10_000] } as const;
const TENSORS = { unit: "tensors", sizes: [10, 1000] } as const;

const list = <T>(length: number, item: (index: number) => T) =>
  Array.from({ length }, (_, index) => item(index));
const words = (count: number) => list(count, (index) => `слово ${index}`);
const tinyTensors = (count: number) => list(count, (index) => fromValues("INT32", [2], [0, index]));

function asJson(make: (size: number) => unknown): Row["beside"] {
  const prepare = (size: number) => {
    const value = make(size);
    return () => JSON.parse(JSON.stringify(value));
  };
  return { name: "JSON", prepare };
}

/** Reads a file with the given header, of a kind that `toNpy` does not write. */
function npyReading(descr: string, fortran: string, shape: string, data: ArrayBufferView) {
  const header = `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': (${shape}), }`.padEnd(118);
  const file = Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\0v\0${header}`, "latin1"),
    new Uint8Array(data.buffer),
  ]);
  return () => fromNpy(file).data;
}

function formats(python: Agent): Row[] {
  return [
    {
      feature: "Strings to KServe raw BYTES and back",
      ...STRINGS,
      prepare(size) {
        const texts = words(size);
        const raw = () => toRaw(fromValues("BYTES", [size], texts));
        return () => assert.equal(toValues(fromRaw("BYTES", [size], raw())).at(-1), texts.at(-1));
      },
      beside: asJson(words),
    },
    ...(["INT64", "BF16"] as const).map((dtype) => ({
      feature: `Numbers to KServe raw ${dtype} and back`,
      ...ELEMENTS,
      prepare(size: number) {
        const values = list(size, (index) => index % 200);
        const raw = () => toRaw(fromValues(dtype, [size], values));
        return () => assert.equal(Number(toValues(fromRaw(dtype, [size], raw())).at(-1)), 199);
      },
      beside: asJson((size) => list(size, (index) => index % 200)),
    })),
    {
      feature: "`.npy` of int16, written and read",
      ...ELEMENTS,
      prepare(size) {
        const tensor = new Tensor("INT16", [size], new Int16Array(size).fill(7));
        return () => assert.equal(fromNpy(toNpy(tensor)).data.at(-1), 7);
      },
      beside: inPython(python, "numpy", "npy_round_trip"),
    },
    {
      feature: "`.npy` in Fortran order, read",
      ...ELEMENTS,
      prepare(size) {
        const read = npyReading(
          "<f4",
          "True",
          `${size / 100}, 100`,
          new Float32Array(size).map((_, at) => at),
        );
        return () => assert.equal(read()[1], size / 100);
      },
      beside: inPython(python, "numpy", "npy_fortran"),
    },
    {
      feature: "`.npy` of big-endian float64, read",
      ...ELEMENTS,
      prepare(size) {
        const data = Buffer.from(new Float64Array(size).fill(0.1).buffer).swap64();
        const read = npyReading(">f8", "False", `${size},`, data);
        return () => assert.equal(read().at(-1), 0.1);
      },
      beside: inPython(python, "numpy", "npy_big_endian"),
    },
    {
      feature: "`.npy` of Unicode strings, read",
      ...STRINGS,
      prepare(size) {
        const padded = words(size).map((word) => word.padEnd(16, "\0"));
        const units = Uint32Array.from(padded.join(""), (character) => character.charCodeAt(0));
        const read = npyReading("<U16", "False", `${size},`, units);
        return () => assert.equal(String(Buffer.from(read()[1] as Uint8Array)), "слово 1");
      },
      beside: inPython(python, "numpy", "npy_unicode"),
    },
    {
      feature: "safetensors of tiny tensors, written and read",
      ...TENSORS,
      prepare(size) {
        const tensors = Object.fromEntries(tinyTensors(size).map((tensor, index) => [`h.${index}`, tensor]));
        return () => assert.equal(fromSafetensors(toSafetensors(tensors)).tensors["h.9"].data[1], 9);
      },
      beside: {
        name: "its header as JSON",
        prepare(size) {
          const entry = (index: number) => ({
            dtype: "I32",
            shape: [2],
            data_offsets: [8 * index, 8 * index + 8],
          });
          const header = Object.fromEntries(list(size, (index) => [`h.${index}`, entry(index)]));
          return () => JSON.parse(JSON.stringify(header));
        },
      },
    },
    {
      feature: "hivemind message of tiny tensors, written and read",
      ...TENSORS,
      prepare(size) {
        const tensors = tinyTensors(size);
        const metadata = new Uint8Array();
        const write = () =>
          ExpertResponse.encode({ tensors: tensors.map((each) => serializeTensor(each)), metadata });
        return () => assert.equal(ExpertResponse.decode(write()).tensors.length, size);
      },
    },
    ...(
      [
        ["records", 5000, (id: number) => ({ id, name: `узел ${id}`, load: id / 7, tags: ["a", "b"] })],
        ["numbers", 100_000, (index: number) => index + 0.5],
      ] as const
    ).map(([unit, usual, item]) => ({
      feature: `msgpack of ${unit}, written and read`,
      unit,
      sizes: [10, usual] as const,
      prepare(size: number) {
        const value = list<unknown>(size, item);
        return () =>
          assert.deepEqual((msgpack.decode(msgpack.encode(value)) as unknown[]).at(-1), value.at(-1));
      },
      beside: inPython(python, "hivemind", `msgpack_${unit}`),
    })),
  ];
}

function codecs(python: Agent): Row[] {
  const cases = [
    ["FLOAT16", "FP64", 100],
    ["MEANSTD_16BIT", "FP32", 4],
    ["MEANSTD_16BIT", "FP16", 1000],
    ["QUANTILE_8BIT", "FP16", 100],
    ["UNIFORM_8BIT", "FP64", 100],
    ["BLOCKWISE_8BIT", "BF16", 100],
  ] as const;
  return cases.map(([name, dtype, width]) => ({
    feature: `\`${name}\` of ${dtype} in rows of ${width}, and back`,
    ...ELEMENTS,
    prepare(size) {
      const values = new Float32Array(size).map((_, index) => Math.sin(index * 0.7));
      const tensor = fromValues(dtype, [size / width, width], values);
      return async () => {
        const message = await serializeTensorAsync(tensor, { compression: Compression[name] });
        const { data } = await deserializeTensorAsync(message);
        const [last] = toFloat32(new Tensor(dtype, [1], data.slice(-1) as never));
        assert(Math.abs(last - values[size - 1]) < 0.05);
      };
    },
    beside: inPython(python, "hivemind", "codec", {
      compression: Compression[name],
      width,
      dtype: toTorchDtype(dtype),
    }),
  }));
}

export async function run(): Promise<void> {
  const python = startHivemind();
  try {
    await python.call("prepare", { job: "msgpack_numbers", size: 1 });
    const sweep = sweepTable("Tensor formats");
    for (const row of [...formats(python), ...codecs(python)])
      await sweep({ ...row, via: "library", pid: process.pid });
  } finally {
    await stopAll();
  }
}
