import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { type Model, ModelRegistry, type Tensors } from "@pollen-ml/model-runtime";
import { ModelClient, Tensor } from "@pollen-ml/triton-bridge";
import { ModelRepository } from "@pollen-ml/triton-bridge/repository";
import { startPollen } from "../../../support/pollen.js";
import { scratchFolder } from "../../triton/models.js";
import { post, vectors, writeModel } from "../../triton/module-models.js";
import { type Prepare, type Sweep, sweepTable } from "../sweep.js";

/** What a `Model` and a `ModelClient` have in common. */
type Caller = Pick<Model, "infer" | "stream">;
type Row = Pick<Sweep, "feature" | "unit" | "sizes">;

const signature = { input: vectors("INT32", "x"), output: vectors("INT32", "y") };
const SAME = "sample(({ x }) => ({ y: x }))";
const ints = (size: number) => Int32Array.from({ length: size }, (_, index) => (index * 7919) % size);
const inputsOf = (data: Int32Array): Tensors => ({ x: new Tensor("INT32", [data.length], data) });

function writeModels(repository: string): void {
  const step = (from: string, to: string) => ({
    model_name: "same",
    input_map: { x: from },
    output_map: { y: to },
  });
  const counter =
    "sample(async function* ({ x }) { for (let n = 1; n <= x.data[0]; n++) yield { y: [n] }; })";
  const scores =
    "sample(({ x }) => ({ y: Int32Array.from({ length: x.data[0] }, (_, n) => (n * 7919) % x.data[0]) }))";
  writeModel(repository, "same", signature, SAME);
  writeModel(repository, "cached", { ...signature, response_cache: { enable: true } }, SAME);
  writeModel(repository, "steps", { ...signature, sequence_batching: {} }, SAME);
  writeModel(repository, "counter", { ...signature, model_transaction_policy: { decoupled: true } }, counter);
  writeModel(repository, "scores", signature, scores);
  const ensemble_scheduling = { step: [step("x", "a"), step("a", "b"), step("b", "y")] };
  writeModel(repository, "chain", { ...signature, platform: "ensemble", ensemble_scheduling });
}

const echo = (caller: Caller) => (size: number) => {
  const inputs = inputsOf(ints(size));
  return async () => equal((await caller.infer({ inputs })).outputs.y.data.at(-1), inputs.x.data.at(-1));
};

const sequences = (caller: Caller) => (size: number) => () =>
  Promise.all(
    Array.from({ length: size }, async (_, index) => {
      for (const n of [1, 2, 3]) {
        const sequence = { id: `visit-${index}`, start: n === 1, end: n === 3 };
        equal((await caller.infer({ inputs: inputsOf(Int32Array.of(n)), sequence })).outputs.y.data[0], n);
      }
    }),
  );

const stream = (caller: Caller) => (size: number) => async () => {
  let count = 0;
  for await (const { outputs } of caller.stream({ inputs: inputsOf(Int32Array.of(size)) }))
    equal(outputs.y.data[0], ++count);
  equal(count, size);
};

const STREAM: Row = { feature: "A stream", unit: "responses", sizes: [2, 300] };
const CALLS: readonly (readonly [Row, model: string, (caller: Caller) => Prepare])[] = [
  [{ feature: "An ensemble of three steps", unit: "values", sizes: [9, 100_001] }, "chain", echo],
  [{ feature: "A cache hit", unit: "values", sizes: [9, 100_001] }, "cached", echo],
  [{ feature: "Sequences of three steps", unit: "at once", sizes: [1, 50] }, "steps", sequences],
  [STREAM, "counter", stream],
];

export async function run(): Promise<void> {
  const repository = scratchFolder();
  writeModels(repository);
  const pollen = await startPollen([repository, "--allow-shared-memory"]);
  const registry = new ModelRegistry([new ModelRepository(repository)]);
  for (const name of await registry.availableNames()) await registry.load(name);
  const table = sweepTable("Features of models");
  const sweep = (row: Row, via: Sweep["via"], prepare: Prepare, library: Prepare) =>
    table({
      ...row,
      via,
      prepare,
      beside: { name: "the library", prepare: library },
      pid: pollen.service.process.pid,
    });

  for (const [row, model, job] of CALLS) {
    for (const via of row === STREAM ? (["gRPC"] as const) : (["HTTP", "gRPC"] as const)) {
      const client = new ModelClient(via === "HTTP" ? pollen.http : `grpc://${pollen.grpc}`, model);
      const caller: Caller = {
        infer: ({ inputs, sequence }) => client.infer(inputs, { sequence }),
        stream: ({ inputs }) => client.stream(inputs),
      };
      await sweep(row, via, job(caller), job(registry.get(model)));
      await client.close();
    }
  }

  const events: Prepare = (size) => async () => {
    const text = await (await post(pollen.http, "models/counter/generate_stream", { x: size })).text();
    equal(text.split("\n\n").length, size + 1);
  };
  await sweep({ ...STREAM, feature: "generate_stream" }, "HTTP", events, stream(registry.get("counter")));

  const generate: Prepare = (size) => {
    const body = JSON.stringify({ x: [...ints(size)] });
    return async () =>
      equal((await (await post(pollen.http, "models/same/generate", body)).json()).y.length, size);
  };
  const reparse: Prepare = (size) => {
    const body = JSON.stringify([...ints(size)]);
    return () => equal(JSON.parse(JSON.stringify(JSON.parse(body))).length, size);
  };
  const beside = { name: "its JSON alone", prepare: reparse };
  await table({
    feature: "generate",
    via: "HTTP",
    unit: "values",
    sizes: [9, 20_001],
    prepare: generate,
    beside,
  });

  const classify: Prepare = (size) => async () => {
    const inputs = [{ name: "x", datatype: "INT32", shape: [1], data: [size] }];
    const outputs = [{ name: "y", parameters: { classification: 5 } }];
    const answer = await (await post(pollen.http, "models/scores/infer", { inputs, outputs })).json();
    equal(Number.parseInt(answer.outputs[0].data[4], 10), size - 5);
  };
  const allScores: Prepare = (size) => async () => {
    const { outputs } = await registry.get("scores").infer({ inputs: inputsOf(Int32Array.of(size)) });
    equal(outputs.y.data.length, size);
  };
  await sweep(
    { feature: "The best five classes", unit: "classes", sizes: [10, 25_000] },
    "HTTP",
    classify,
    allScores,
  );

  const key = `pollen-bench-${randomUUID()}`;
  const file = await open(`/dev/shm/${key}`, "wx+");
  process.once("exit", () => rmSync(`/dev/shm/${key}`));
  const shared: Prepare = async (size) => {
    const data = ints(size);
    writeFileSync(`/dev/shm/${key}`, Buffer.concat([new Uint8Array(data.buffer)], 2 * data.byteLength));
    await post(pollen.http, `systemsharedmemory/region/r${size}/register`, {
      key,
      byte_size: 2 * data.byteLength,
    });
    const at = (offset: number) => ({
      shared_memory_region: `r${size}`,
      shared_memory_offset: offset,
      shared_memory_byte_size: data.byteLength,
    });
    const inputs = [{ name: "x", datatype: "INT32", shape: [size], parameters: at(0) }];
    const outputs = [{ name: "y", parameters: at(data.byteLength) }];
    return async () => {
      await (await post(pollen.http, "models/same/infer", { inputs, outputs })).text();
      equal((await file.read(new Int32Array(1), 0, 4, 2 * data.byteLength - 4)).buffer[0], data.at(-1));
    };
  };
  const sharedRow: Row = { feature: "Shared memory", unit: "values", sizes: [9, 500_001] };
  await sweep(sharedRow, "HTTP", shared, echo(registry.get("same")));
  await Promise.all([file.close(), registry.stop(), pollen.stop()]);
}
