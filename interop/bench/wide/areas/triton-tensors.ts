import { deepStrictEqual, equal } from "node:assert/strict";
import { fromValues, ModelClient, Tensor } from "@pollen-ml/triton-bridge";
import { startPollen } from "../../../support/pollen.js";
import { startTriton, writePythonModel } from "../../../support/triton.js";
import type { Addresses } from "../../triton/contenders.js";
import { scratchFolder } from "../../triton/models.js";
import { post, vectors, writeModel } from "../../triton/module-models.js";
import { type Prepare, type Sweep, sweepTable } from "../sweep.js";

const VIAS = { HTTP: "http", gRPC: "grpc" } as const;
const MANY = Array.from({ length: 1000 }, (_, index) => `t${index}`);
const ECHO = `sample((inputs) => ({ parameters: "{}", ...Object.fromEntries(Object.entries(inputs).map(([name, tensor]) => ["out" + name.slice(2), tensor])) }))`;
const count = (size: number) => Array.from({ length: size }, (_, index) => index % 251);
const one = (tensor: Tensor) => ({ in_x: tensor });

/** Each model gives its inputs back. */
const CASES = [
  {
    feature: "UINT8 images",
    dtype: "UINT8",
    unit: "bytes",
    sizes: [1001, 2_000_001],
    inputs: (size: number) => one(new Tensor("UINT8", [size], new Uint8Array(size).fill(7))),
  },
  {
    feature: "FP16",
    dtype: "FP16",
    unit: "values",
    sizes: [101, 300_001],
    inputs: (size: number) => one(fromValues("FP16", [size], count(size))),
  },
  {
    feature: "BYTES",
    dtype: "STRING",
    unit: "strings",
    sizes: [10, 5000],
    inputs: (size: number) =>
      one(
        fromValues(
          "BYTES",
          [size],
          count(size).map((n) => `пыльца 花粉 ${n}`),
        ),
      ),
  },
  {
    feature: "Many small tensors",
    dtype: "INT64",
    unit: "tensors",
    sizes: [2, 100],
    names: MANY,
    inputs: (size: number) =>
      Object.fromEntries(
        MANY.slice(0, size).map((name, n) => [`in_${name}`, fromValues("INT64", [2], [n, -n])]),
      ),
  },
] as const;

export async function run(): Promise<void> {
  const [ours, theirs] = [scratchFolder(), scratchFolder()];
  for (const { dtype, names = ["x"] } of [...CASES, { dtype: "FP64" }] as {
    dtype: string;
    names?: string[];
  }[]) {
    const input = vectors(dtype, ...names.map((name) => `in_${name}`)).map((spec) => ({
      ...spec,
      optional: true,
    }));
    const output = [
      ...vectors(dtype, ...names.map((name) => `out_${name}`)),
      ...vectors("STRING", "parameters"),
    ];
    writeModel(ours, dtype, { input, output }, ECHO);
    writePythonModel(theirs, dtype, "echo.py", { input, output });
  }
  const [pollen, triton] = await Promise.all([startPollen([ours]), startTriton(theirs)]);
  const clients: ModelClient[] = [];
  const table = sweepTable("Tensors through a model that returns them");
  const sweep = (row: Omit<Sweep, "prepare">, on: (server: Addresses) => Prepare) =>
    table({
      ...row,
      prepare: on(pollen),
      beside: { name: "Triton", prepare: on(triton) },
      pid: pollen.service.process.pid,
    });

  for (const { dtype, inputs, ...row } of CASES) {
    for (const via of ["HTTP", "gRPC"] as const) {
      await sweep({ ...row, via }, (server) => (size) => {
        const client = new ModelClient(`${VIAS[via]}://${server[VIAS[via]]}`, dtype);
        clients.push(client);
        const given: Record<string, Tensor> = inputs(size);
        const outputs = Object.keys(given).map((name) => name.replace("in", "out"));
        const { shape, data } = Object.values(given).at(-1) as Tensor;
        return async () => {
          const last = (await client.infer(given, { outputs })).outputs[outputs.at(-1) as string];
          deepStrictEqual([last.shape, last.data.at(-1)], [shape, data.at(-1)]);
        };
      });
    }
  }
  await sweep(
    { feature: "FP64 as JSON", via: "HTTP", unit: "values", sizes: [10, 20_000] },
    ({ http }) =>
      (size) => {
        const data = count(size).map((n) => n / 7);
        const inputs = [{ name: "in_x", datatype: "FP64", shape: [size], data }];
        const body = JSON.stringify({ inputs, outputs: [{ name: "out_x" }] });
        return async () => {
          const { outputs } = await (await post(http, "models/FP64/infer", body)).json();
          equal(outputs[0].data[7], 1);
        };
      },
  );
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all([pollen.stop(), triton.stop()]);
}
