import { setImmediate as nextTurn } from "node:timers/promises";
import { Tensor } from "@pollen-ml/tensor-serialization";
import { expect, test, vi } from "vitest";
import { embed, TextModel } from "../src/index.js";
import { embeddingHead } from "../src/model/embedding-head.js";
import { load, tinyFolder } from "./harness.js";

const MAX_TOKENS = 64;
const text = (tokens) => "a ".repeat(tokens - 2);
const many = (count, tokens) => new Array(count).fill(text(tokens));

/** A model on one session that holds each batch until `step` ends it. `shapes` lists the batches so far. */
async function steppedModel(options) {
  const { description, encoder, graphPath } = await load(tinyFolder());
  const outputs = [{ name: "last_hidden_state", dtype: "FP32", shape: [-1, -1, 1] }];
  const encode = vi.spyOn(encoder, "encode");
  const shapes = [];
  let finish = null;
  const sessions = {
    signature: { inputs: ["input_ids", "attention_mask"].map((name) => ({ name, dtype: "INT64" })), outputs },
    get freeSlots() {
      return finish ? 0 : 1;
    },
    async run({ input_ids: { shape, data } }) {
      shapes.push(shape.join("x"));
      await new Promise((resolve) => {
        finish = resolve;
      });
      finish = null;
      return { last_hidden_state: new Tensor("FP32", [...shape, 1], new Float32Array(data.length)) };
    },
    close: vi.fn(async () => {}),
  };
  const batching = { maxTokens: MAX_TOKENS, lengthRatio: 1.08 };
  const model = new TextModel({
    name: "stepped",
    description,
    encoder,
    graphPath,
    head: embeddingHead(description, outputs, 1),
    sessions,
    batching,
    ...options,
  });

  /** Resolves once the request is in the queue or running. */
  async function submit(texts, terms) {
    encode.mockClear();
    const result = embed({ infer: (request) => model.infer({ ...request, ...terms }) }, texts);
    result.catch(() => {});
    do await nextTurn();
    while (encode.mock.settledResults[0]?.type !== "fulfilled" || !finish);
    return { result };
  }
  async function step() {
    finish();
    await nextTurn();
  }
  async function drain() {
    while (finish) await step();
  }
  return { model, encode, shapes, sessions, submit, step, drain };
}

test("batches are formed across requests, by length and within the budget", async () => {
  const { model, shapes, submit, drain } = await steppedModel();
  for (const tokens of [3, 30, 5, 30, 5, 29, 5, 30]) await submit([text(tokens)]);
  await drain();
  expect(shapes).toEqual(["1x3", "2x30", "3x5", "1x29", "1x30"]);
  expect(model.usage).toEqual({ tokens: 137, positions: 137 });
});

test("a lone query goes next, however many large requests are queued", async () => {
  const { shapes, submit, step, drain } = await steppedModel();
  for (let bulk = 0; bulk < 3; bulk++) await submit(many(200, 16));
  for (let query = 0; query < 10; query++) {
    for (let batches = 0; batches < 4; batches++) await step();
    await submit([text(7)]);
    await step();
    expect(shapes.at(-1)).toBe("1x7");
  }
  await drain();
});

test("a request of a few batches overtakes a large one", async () => {
  const { shapes, submit, drain } = await steppedModel();
  await submit(many(400, 16));
  await submit(many(9, 20));
  await drain();
  expect(shapes.lastIndexOf("3x20")).toBeLessThan(8);
});

test("a stream of short queries starves neither a long text nor a large request", async () => {
  const { shapes, submit, step, drain } = await steppedModel();
  await submit(many(20, 16));
  await submit([text(32)]);
  for (let round = 0; round < 60; round++) {
    for (let query = 0; query < 2; query++) await submit(many(4, 8));
    await step();
  }
  expect(shapes.filter((shape) => shape === "4x16")).toHaveLength(5);
  expect(shapes.indexOf("1x32")).toBe(1);
  await drain();
});

test("a bid goes first with all of its texts, and a peer gets as much as the node's own requests", async () => {
  const { shapes, submit, drain } = await steppedModel();
  for (let bulk = 0; bulk < 3; bulk++) await submit(many(40, 16));
  await submit(many(30, 20), { caller: "peer" });
  await submit(many(6, 30), { caller: "payer", bid: 7 });
  await drain();
  expect(shapes.slice(1, 4)).toEqual(["2x30", "2x30", "2x30"]);
  expect(shapes.lastIndexOf("3x20")).toBeLessThan(26);
});

test("a lone query overtakes the node's bulk work while a peer's advances faster", async () => {
  const { shapes, submit, step, drain } = await steppedModel();
  for (let bulk = 0; bulk < 3; bulk++) await submit(many(100, 16));
  await submit(many(200, 16), { caller: "peer" });
  for (let batch = 0; batch < 30; batch++) await step();
  await submit([text(7)]);
  const before = shapes.length;
  await drain();
  expect(shapes.indexOf("1x7") - before).toBeLessThan(2);
});

test("a request counts as queued while it is tokenized, and no longer once that fails", async () => {
  const { model, encode } = await steppedModel();
  encode.mockImplementation(async () => {
    throw new Error(`${model.statistics.queued} queued`);
  });
  await expect(embed(model, ["a"])).rejects.toThrow("1 queued");
  expect(model.statistics.queued).toBe(0);
});

test("a caller who leaves frees the queue, and the model outlives the batch that is running", async () => {
  const { model, shapes, sessions, submit, drain } = await steppedModel();
  const caller = new AbortController();
  const { result } = await submit(many(200, 16), { signal: caller.signal });
  caller.abort();
  const stopped = model.stop();
  await nextTurn();
  expect(model.statistics.queued).toBe(0);
  expect(sessions.close).not.toHaveBeenCalled();
  await drain();
  await expect(result).rejects.toMatchObject({ code: "CANCELLED" });
  await stopped;
  expect([shapes.length, sessions.close.mock.calls.length]).toEqual([1, 1]);
});

test("a request that overflows the queue is refused whole", async () => {
  const { model, shapes } = await steppedModel({ scheduler: { queuePolicy: { maxQueueSize: 10 } } });
  await expect(embed(model, many(200, 16))).rejects.toMatchObject({ code: "UNAVAILABLE" });
  expect([shapes, model.statistics.queued]).toEqual([[], 0]);
});
