import { setImmediate as nextTurn } from "node:timers/promises";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { expect, onTestFinished, test, vi } from "vitest";
import { ScheduledModel } from "../src/index.js";

const x = { name: "x", dtype: "FP32", shape: [-1] };
const info = { name: "echo", version: "1", platform: "test", inputs: [x], outputs: [x], maxBatchSize: 4 };

/** The batches in which requests that arrive together run, and the errors of those that are refused. */
async function schedule(requests, options = { maxBatchCost: 0 }, onRun = undefined) {
  const [batches, refused] = [[], []];
  const runner = {
    freeSlots: 1,
    async run(batch) {
      batches.push(batch.map(({ id }) => id).join(" "));
      onRun?.(batch);
      this.freeSlots--;
      await nextTurn();
      this.freeSlots++;
      return batch.map(({ inputs }) => ({ outputs: inputs }));
    },
  };
  const model = new ScheduledModel(info, runner, options);
  const send = ({ rows = 1, ...request }) =>
    model
      .infer({ inputs: { x: fromValues("FP32", [rows], Array(rows).fill(0)) }, ...request })
      .catch(({ message }) => refused.push(`${request.id}: ${message}`));
  await Promise.all(requests.map(send));
  return { batches, refused };
}

const many = (count, request) => Array(count).fill(request);

test("dust per row decides the order, within a priority level", async () => {
  const requests = [
    { id: "free" },
    { id: "wide", bid: 4, rows: 4 },
    { id: "narrow", bid: 2 },
    { id: "urgent", priority: 1 },
  ];
  const { batches } = await schedule(requests, { maxBatchCost: 0, priorityLevels: 2 });
  expect(batches).toEqual(["urgent", "narrow", "wide", "free"]);
});

test("a zero bid and a low one get their turns under endless higher bids", async () => {
  const { batches } = await schedule([
    { id: "free" },
    { id: "low", bid: 1 },
    ...many(200, { id: "high", bid: 9 }),
  ]);
  expect([batches.indexOf("free"), batches.indexOf("low")]).toEqual([24, 49]);
});

test("callers take turns, however many requests each has sent", async () => {
  const { batches } = await schedule([
    ...many(20, { id: "a", caller: "A" }),
    ...many(2, { id: "b", caller: "B" }),
    ...many(2, { id: "own" }),
  ]);
  expect(batches.slice(0, 6).sort()).toEqual(["a", "a", "b", "b", "own", "own"]);
});

test("callers share batches, but free work stays out of a paid one", async () => {
  const requests = [
    { id: "a", caller: "A" },
    { id: "b", caller: "B" },
    { id: "C", caller: "C", bid: 1 },
    { id: "D", caller: "D", bid: 2 },
  ];
  expect((await schedule(requests, {})).batches).toEqual(["D C", "a b"]);
});

test("one peer cannot fill the queue", async () => {
  const requests = [...many(20, { id: "a", caller: "A" }), { id: "b", caller: "B" }, { id: "own" }];
  const { batches, refused } = await schedule(requests, {
    maxBatchCost: 0,
    queuePolicy: { maxQueueSize: 8 },
  });
  expect(batches.sort()).toEqual(["a", "a", "a", "a", "b", "own"]);
  expect(refused).toEqual(many(16, "a: the queue of model 'echo' is full at this peer's share, 4 requests"));
});

test.each([
  ["shrink where rows take time", (rows) => 10 * rows, 1],
  ["stay whole where they do not", () => 10, 4],
])("while a caller bids, free batches %s", async (_, msFor, size) => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const onRun = (batch) => {
    now += msFor(batch.length);
  };
  const { batches } = await schedule([{ id: "P", bid: 1 }, ...many(600, { id: "f" })], {}, onRun);
  const sizes = batches.map((batch) => batch.split(" ").length);
  expect([sizes[10], sizes.at(-2)]).toEqual([size, 4]);
});
