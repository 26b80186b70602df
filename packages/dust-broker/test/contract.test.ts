import { PollenError } from "@pollen-ml/core";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { expect, test } from "vitest";
import {
  eventually,
  infoOf,
  modelOf,
  replicated,
  row,
  scaler,
  startBroker,
  startClient,
  valuesOf,
} from "./support.js";

async function remote(model) {
  const server = await startBroker([model]);
  const { client, peer } = await startClient(server);
  return { server, peer, model: await replicated(client, model.info.name) };
}

test("names, BYTES, parameters and the other fields of a request reach the model, and its reply returns", async () => {
  const tensors = [
    { name: "text", dtype: "BYTES", shape: [-1] },
    { name: "ids", dtype: "INT64", shape: [-1], optional: true },
  ];
  let seen;
  const info = infoOf("echo", { inputs: tensors, outputs: tensors, maxBatchSize: 0 });
  const execute = async (request) => {
    seen = request;
    return { outputs: request.inputs, parameters: request.parameters };
  };
  const { model, peer } = await remote(modelOf(info, { execute }));
  const inputs = { text: fromValues("BYTES", [2], ["é", ""]), ids: fromValues("INT64", [1], [2n ** 62n]) };
  const parameters = { traceparent: "00-ab", flag: true, ratio: 0.5, seed: 2n ** 63n + 1n, count: 2 ** 40 };
  const fields = {
    id: "r1",
    parameters,
    priority: 2,
    timeoutMicros: 5e9,
    outputs: ["text"],
    trace: { traceparent: "00-cd" },
  };

  const response = await model.infer({ inputs, ...fields });
  expect(model.info).toEqual(info);
  expect(seen).toMatchObject({ ...fields, caller: peer.id, placed: true });
  expect(seen.inputs.ids.data[0]).toBe(2n ** 62n);
  expect(Object.keys(response.outputs)).toEqual(["text"]);
  expect(response.outputs.text.data.map((bytes) => Buffer.from(bytes).toString())).toEqual(["é", ""]);
  expect(response.parameters).toEqual(parameters);
});

test("a large tensor goes both ways", async () => {
  const { model } = await remote(scaler("double", 2));
  const data = Float32Array.from({ length: 2 ** 22 }, (_, index) => index);
  const { outputs } = await model.infer({ inputs: { x: new Tensor("FP32", [2 ** 12, 2 ** 10], data) } });
  expect(outputs.y.data.every((value, index) => value === 2 * index)).toBe(true);
});

test("an error keeps its code and its message", async () => {
  const execute = () => Promise.reject(new PollenError("INVALID_ARGUMENT", "no odd numbers"));
  const { model } = await remote(scaler("picky", 1, { execute }));
  await expect(model.infer({ inputs: row(1) })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("no odd numbers"),
  });
});

test("backward works where the model supplies it, and is a clear error otherwise", async () => {
  const server = await startBroker([scaler("triple", 3), scaler("frozen", 3, { backward: undefined })]);
  const { client } = await startClient(server);
  const backward = async (name) => (await client.model(name)).backward({ inputs: row(1) }, { y: row(5).x });
  expect(valuesOf(await backward("triple"))).toEqual([15]);
  await expect(backward("frozen")).rejects.toMatchObject({
    code: "UNSUPPORTED",
    message: expect.stringContaining("model 'frozen' has no backward pass"),
  });
});

test("a decoupled model streams, and stops when its caller leaves", async () => {
  let running = 0;
  async function* executeStream({ inputs, signal }) {
    running++;
    try {
      for (let count = 0; count < inputs.x.data[0]; count++) yield { outputs: { y: row(count).x } };
      if (inputs.x.data[1]) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    } finally {
      running--;
    }
  }
  const { model, server, peer } = await remote(
    modelOf(infoOf("count", { decoupled: true }), { executeStream }),
  );
  server.ledger.grant(peer.id, 10);
  const read = async (request) => {
    const seen = [];
    for await (const { outputs, parameters } of model.stream(request))
      seen.push(outputs.y?.data[0] ?? parameters);
    return seen;
  };
  expect(await read({ inputs: row(3) })).toEqual([0, 1, 2]);
  expect(await read({ inputs: row(0) })).toEqual([]);
  expect(await read({ inputs: row(1), bid: 2 })).toEqual([0, { dust_charged: 2 }]);

  for await (const _ of model.stream({ inputs: row(1, 1), bid: 3 })) break;
  await eventually(() => expect(running).toBe(0));
  await eventually(() => expect(server.ledger.account(peer.id)).toMatchObject({ balance: 8, held: 0 }));
});

function accumulator() {
  const sums = new Map();
  return modelOf(infoOf("sum", { stateful: true }), {
    async execute({ inputs, sequence: { id, start } }) {
      sums.set(id, (start ? 0 : sums.get(id)) + inputs.x.data[0]);
      return { outputs: { y: row(sums.get(id)).x } };
    },
  });
}

const step = (model, id, value, start = false) =>
  model.infer({ inputs: row(value), sequence: { id, start, end: false } }).then(valuesOf);

test("a sequence stays with its peer, in order, and two callers' ids do not meet", async () => {
  const copies = [accumulator(), accumulator()];
  const first = await startBroker([copies[0]]);
  await startBroker([copies[1]], first);
  const models = await Promise.all(
    [0, 1].map(async () => replicated((await startClient(first)).client, "sum", 2)),
  );
  const runs = models.flatMap((model, caller) =>
    [1, 2, 3n, "1", "a", "b"].map(async (id) => {
      const sums = await Promise.all([1, 2, 3].map((n) => step(model, id, n + 10 * caller, n === 1)));
      expect(sums.flat()).toEqual(caller === 0 ? [1, 3, 6] : [11, 23, 36]);
    }),
  );
  await Promise.all(runs);
  for (const copy of copies) expect(copy.statistics.success.count).toBeGreaterThan(0);
});

test("a caller at the node itself cannot spell the id of a peer's sequence", async () => {
  const served = accumulator();
  const { model, peer } = await remote(served);
  await step(model, "a", 1, true);
  await step(served, `${peer.id}/a`, 100, true);
  expect(await step(model, "a", 1)).toEqual([2]);
});

test("a sequence whose peer is lost says so, and never continues elsewhere", async () => {
  const first = await startBroker([accumulator()]);
  const model = await replicated((await startClient(first)).client, "sum");
  await step(model, 7, 1, true);
  await startBroker([accumulator()], first);
  await eventually(() => expect(model.replicas).toHaveLength(2));
  await first.peer.stop();
  await expect(step(model, 7, 1)).rejects.toMatchObject({ code: "DATA_LOSS" });
  expect(await step(model, 7, 5, true)).toEqual([5]);
});
