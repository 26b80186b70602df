import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  batch,
  fillOptionals,
  firstValue,
  fromValues,
  groupByKeys,
  groupByValues,
  ModelClient,
  padBatch,
  sample,
  Triton,
  toValues,
} from "../src/index.js";

const spec = (name, more) => ({ name, dtype: "INT32", shape: [1], ...more });
const column = (...values) => fromValues("INT32", [values.length, 1], values);

async function serve(inferFunc, more = {}) {
  const triton = new Triton({ httpPort: 0, grpcPort: 0, metricsPort: 0 });
  onTestFinished(() => triton.stop());
  triton.bind({ modelName: "m", inputs: [spec("x")], outputs: [spec("y")], inferFunc, ...more });
  const addresses = await triton.run();
  const model = triton.registry.get("m");
  function client(protocol = "grpc") {
    const made = new ModelClient(`${protocol}://${addresses[protocol]}`, "m");
    onTestFinished(() => made.close());
    return made;
  }
  /** Requests made in one turn share a batch. Each gives its `y`, or its error's message. */
  const together = (...all) =>
    Promise.all(
      all.map((inputs) =>
        model.infer({ inputs }).then(
          ({ outputs }) => toValues(outputs.y),
          ({ message }) => message,
        ),
      ),
    );
  return { triton, model, client, together };
}

test.each(["http", "grpc"])(
  "%s: a bound function answers, with PyTriton's default names and config",
  async (protocol) => {
    const unnamed = [{ dtype: "FP32", shape: [-1] }];
    const double = batch(({ INPUT_1 }) => ({ OUTPUT_1: INPUT_1.data.map((value) => 2 * value) }));
    const client = (await serve(double, { inputs: unnamed, outputs: unnamed })).client(protocol);
    expect(
      await client.inferBatch([
        [
          [1, 2],
          [3, 4],
        ],
      ]),
    ).toEqual({ OUTPUT_1: fromValues("FP32", [2, 2], [2, 4, 6, 8]) });
    expect(await client.modelConfig()).toMatchObject({ maxBatchSize: 4, batcher: {} });
  },
);

test("the types of a function follow from its specs", async () => {
  const tsc = [
    "tsc",
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "--types",
    "node",
  ];
  const result = await promisify(execFile)("npx", [...tsc, join(import.meta.dirname, "bind-types.ts")]).catch(
    (error) => error,
  );
  expect([result.code, result.stdout]).toEqual([undefined, ""]);
});

test("batch merges requests, and one that makes it throw fails alone", async () => {
  const sizes = [];
  const { together } = await serve(
    batch(({ x }) => {
      sizes.push(x.shape[0]);
      if (x.data.includes(0)) throw new Error("zero");
      return { y: x };
    }),
  );
  expect(await together({ x: column(1, 2) }, { x: column(0) }, { x: column(3) })).toEqual([
    [1, 2],
    "zero",
    [3],
  ]);
  expect(sizes[0]).toBe(4);
});

test.each([
  [{}, "gave no output 'y'"],
  [{ y: [1], z: [1] }, "gave output 'z', expected one of [y]"],
  [{ y: fromValues("FP32", [1, 1], [1]) }, "as FP32 [1,1], expected INT32 [1,1]"],
  [{ y: column(1, 2) }, "as INT32 [2,1], expected INT32 [1,1]"],
  [{ y: [0.5] }, "gave a bad output 'y'"],
  [undefined, "must give outputs by name"],
])("strict checks refuse %j", async (outputs, message) => {
  const client = (await serve(sample(() => outputs))).client();
  await expect(client.inferSample([1])).rejects.toMatchObject({
    code: "INTERNAL",
    message: expect.stringContaining(message),
  });
});

test("without strict, outputs pass as they are", async () => {
  const { together } = await serve(
    sample(() => ({ y: column(1, 2), z: 1 })),
    { strict: false },
  );
  expect(await together({ x: column(1) })).toEqual([[1, 2]]);
});

test("each function of a list is an instance, with one call at a time", async () => {
  const running = [0, 0];
  const instance = (index) =>
    sample(async () => {
      const others = running[index]++;
      await sleep(5);
      running[index]--;
      return { y: others ? -1 : index };
    });
  const { together } = await serve([instance(0), instance(1)], { config: { maxBatchSize: 1 } });
  expect(new Set((await together(...Array(8).fill({ x: column(1) }))).flat())).toEqual(new Set([0, 1]));
});

test("the helpers compose", async () => {
  const calls = [];
  const times = padBatch(
    firstValue(["k"], ({ x, k }) => {
      calls.push([toValues(x), k]);
      return { y: x.data.map((value) => value * k) };
    }),
  );
  const { together } = await serve(
    fillOptionals({ k: 10 }, groupByKeys(batch(groupByValues(["k"], times)))),
    {
      inputs: [spec("x"), spec("k", { optional: true })],
      config: { maxBatchSize: 8, batcher: { preferredBatchSize: [3] } },
    },
  );
  const answers = await together(
    { x: column(1, 2), k: column(2, 3) },
    { x: column(4), k: column(2) },
    { x: column(5) },
  );
  expect(answers).toEqual([[2, 6], [8], [50]]);
  expect(calls[0]).toEqual([[1, 4, 4], 2]);
});

test("groupByKeys calls once for each set of inputs, and firstValue refuses rows that differ", async () => {
  const sizes = groupByKeys((requests) => requests.map(() => ({ y: requests.length })));
  const requests = [{ a: 1 }, { b: 1 }, { a: 2 }].map((inputs) => ({ inputs }));
  expect(await sizes(requests, { config: {} })).toEqual([{ y: 2 }, { y: 1 }, { y: 2 }]);
  const { together } = await serve(batch(firstValue(["x"], ({ x }) => ({ y: x }))));
  expect(await together({ x: column(1, 2) })).toEqual(["input 'x': expected the same value in every row"]);
});

test("groupByValues pads groups whose outputs differ in size", async () => {
  const ramp = groupByValues(["x"], ({ x }) => ({ y: Array(x.data[0]).fill(1) }), { padWith: 0 });
  const { together } = await serve(batch(ramp), { outputs: [spec("y", { shape: [-1] })] });
  expect(await together({ x: column(1, 3) })).toEqual([[1, 0, 0, 1, 1, 1]]);
});

const reused = new Int32Array(4);
function intoReused({ x }) {
  reused.set(x.data);
  return { y: reused.subarray(0, x.data.length) };
}

test.each([
  ["batch", batch(intoReused)],
  ["sample", sample(intoReused)],
  ["groupByValues", batch(groupByValues(["x"], intoReused))],
])("%s: a function that reuses its buffer gives nobody another's rows", async (_, inferFunc) => {
  const values = [1, 2, 3, 4, 5, 6, 7, 8];
  const { together } = await serve(inferFunc);
  expect((await together(...values.map((value) => ({ x: column(value) })))).flat()).toEqual(values);
});

const decoupled = { config: { decoupled: true } };

test("a generator streams to the client, up to its failure", async () => {
  const { client } = await serve(
    sample(async function* ({ x }) {
      for (let y = 0; y < x.data[0]; y++) yield { y };
      throw new Error("the end");
    }),
    decoupled,
  );
  const seen = [];
  const read = async (from) => {
    for await (const { y } of from.streamSample([100])) seen.push(...y.data);
  };
  await expect(read(client())).rejects.toMatchObject({ code: "INTERNAL", message: "the end" });
  expect(seen).toEqual([...Array(100).keys()]);
  await expect(read(client("http"))).rejects.toThrow("streams need a grpc://");
  await expect(client().inferSample([1])).rejects.toMatchObject({ code: "UNSUPPORTED" });
});

test("an endless generator waits for a slow reader, blocks no other, and ends when its caller leaves", async () => {
  let [made, ended] = [0, 0];
  const y = fromValues("INT32", [1, 2 ** 16], Array(2 ** 16).fill(1));
  const endless = sample(async function* () {
    try {
      for (; ; made++) yield { y };
    } finally {
      ended++;
    }
  });
  const { client } = await serve(endless, { ...decoupled, outputs: [spec("y", { shape: [-1] })] });
  const caller = new AbortController();
  const stalled = client()
    .streamBatch([[[1]]], { signal: caller.signal })
    [Symbol.asyncIterator]();
  await stalled.next();
  for await (const outputs of client().streamSample([1])) if (outputs.y.shape[0] === 2 ** 16) break;
  await vi.waitUntil(() => ended === 1, { timeout: 30_000 });
  await sleep(300);
  expect(made).toBeLessThan(1000);
  caller.abort();
  await vi.waitUntil(() => ended === 2, { timeout: 30_000 });
  await expect(stalled.next()).rejects.toMatchObject({ code: "CANCELLED" });
});

test("a stream's timeout is for each response", async () => {
  const silent = sample(async function* (_, { request }) {
    yield await sleep(60_000, { y: 1 }, { signal: request.signal });
  });
  const stream = (await serve(silent, decoupled)).client().streamSample([1], { timeoutMs: 1000 });
  await expect(stream.next()).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
});

test("more can be bound while it runs, and a bad binding is refused at once", async () => {
  const { triton, client } = await serve(sample(() => ({ y: 1 })));
  const binding = {
    modelName: "m",
    inputs: [spec("x")],
    outputs: [spec("y")],
    inferFunc: sample(() => ({ y: 2 })),
  };
  expect(() => triton.bind(binding)).toThrow("already bound");
  expect(() => triton.bind({ ...binding, modelName: "n", inputs: [spec("x"), spec("x")] })).toThrow(
    "declared twice",
  );
  expect(() => triton.bind({ ...binding, modelName: "n", config: { max_batch_size: 8 } })).toThrow(
    "config has no 'max_batch_size'",
  );
  await triton.bind({ ...binding, modelVersion: 2 }).run();
  expect(await client().infer([[[1]]])).toMatchObject({ modelVersion: "2", outputs: { y: column(2) } });
});

test("stopping gives up on a function that never returns, and names its model", async () => {
  const hang = vi.fn(() => new Promise(() => {}));
  const triton = new Triton({ httpPort: 0, grpcPort: 0, metricsPort: 0 });
  triton.bind({ modelName: "stuck", inputs: [spec("x")], outputs: [spec("y")], inferFunc: hang });
  const client = new ModelClient(`grpc://${(await triton.run()).grpc}`, "stuck");
  onTestFinished(() => client.close());
  const failure = client.inferSample([[1]]).catch(({ name }) => name);
  await vi.waitUntil(() => hang.mock.calls.length > 0, { timeout: 30_000 });
  await expect(triton.stop({ timeoutMs: 50 })).rejects.toThrow("'stuck' did not stop");
  expect(await failure).toBe("ConnectionError");
});
