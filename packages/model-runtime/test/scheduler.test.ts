import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { expect, test } from "vitest";
import { ScheduledModel } from "../src/index.js";

const x = { name: "x", dtype: "FP32", shape: [-1, -1] };
const info = { name: "echo", version: "1", platform: "test", inputs: [x], outputs: [x], maxBatchSize: 4 };

/** An echo model with one slot. Request "gate" holds that slot until `open` is called. */
function echo(options) {
  const batches = [];
  let open;
  const gate = new Promise((resolve) => {
    open = resolve;
  });
  const runner = {
    freeSlots: 1,
    stopped: false,
    async run(requests) {
      const ids = requests.map(({ id }) => id);
      batches.push(ids.join(" "));
      this.freeSlots--;
      await (ids.includes("gate") ? gate : null);
      this.freeSlots++;
      if (ids.includes("bad")) throw new Error("bad row");
      return requests.map(({ inputs }) => ({ outputs: inputs }));
    },
    async stop() {
      this.stopped = true;
    },
  };
  const model = new ScheduledModel(info, runner, options);
  const send = (id, { shape = [1, 1], ...rest } = {}) => {
    const inputs = { x: fromValues("FP32", shape, Array(shape[0] * shape[1]).fill(1)) };
    return model.infer({ id, inputs, ...rest }).then(
      () => "ok",
      (error) => `${error.code}: ${error.message}`,
    );
  };
  const hold = async () => {
    send("gate");
    await nextTurn();
    batches.length = 0;
  };
  return { model, runner, batches, send, hold, open };
}

test("waiting requests share batches up to the maximum, in a lane per shape", async () => {
  const { model, batches, send, hold, open } = echo();
  await hold();
  const wide = { shape: [1, 2] };
  const replies = [
    send("a"),
    send("W", wide),
    send("b", { shape: [2, 1] }),
    send("X", wide),
    send("c"),
    send("d"),
  ];
  open();
  await Promise.all(replies);
  expect(batches).toEqual(["a b c", "W X", "d"]);
  expect(model.statistics).toMatchObject({ inferenceCount: 8, executionCount: 4, inFlight: 0, queued: 0 });
});

test("a lone request ignores the queue delay, and company waits for a full batch", async () => {
  const { batches, send } = echo({ maxQueueDelayMicros: 3_600e6 });
  expect(await send("lone")).toBe("ok");
  const replies = [send("a"), send("b")];
  await sleep(5);
  await Promise.all([...replies, send("c"), send("d")]);
  expect(batches).toEqual(["lone", "a b c d"]);
});

test("a short batch leaves when the delay is over", async () => {
  const { batches, send } = echo({ maxQueueDelayMicros: 2000 });
  await Promise.all([send("a"), send("b")]);
  expect(batches).toEqual(["a b"]);
});

test("priority 1 goes first, and an unknown priority is the default", async () => {
  const { batches, send, hold, open } = echo({ maxBatchCost: 0, priorityLevels: 3, defaultPriority: 2 });
  await hold();
  const replies = [3, 9, 0, 1].map((priority) => send(`p${priority}`, { priority }));
  open();
  await Promise.all(replies);
  expect(batches).toEqual(["p1", "p9", "p0", "p3"]);
});

test("one bad request fails alone", async () => {
  const { send } = echo();
  expect(await Promise.all(["a", "bad", "c", "d"].map((id) => send(id)))).toEqual([
    "ok",
    "INTERNAL: bad row",
    "ok",
    "ok",
  ]);
});

test.each([
  [{ queuePolicy: { maxQueueSize: 2 } }, "2 requests (max_queue_size)"],
  [{ maxQueueBytes: 8 }, "8 bytes (maxQueueBytes)"],
])("a full queue refuses, then recovers: %j", async (options, limit) => {
  const { send, hold, open } = echo(options);
  await hold();
  const admitted = [send("a"), send("b")];
  expect(await send("c")).toBe(`UNAVAILABLE: the queue of model 'echo' is full at ${limit}`);
  open();
  expect([...(await Promise.all(admitted)), await send("d")]).toEqual(["ok", "ok", "ok"]);
});

test("a request past its queue timeout is refused without running", async () => {
  const { batches, send, hold } = echo({ queuePolicy: { timeoutMicros: 3_600e6 } });
  await hold();
  expect(await send("a", { timeoutMicros: 1000 })).toMatch(
    /^UNAVAILABLE: request timeout expired after 1000/,
  );
  expect(batches).toEqual([]);
});

test("the delay action moves a late request behind the others", async () => {
  const { batches, send, hold, open } = echo({ maxBatchCost: 0, queuePolicy: { timeoutAction: "delay" } });
  await hold();
  const late = send("late", { timeoutMicros: 1000 });
  await sleep(10);
  const fresh = send("fresh");
  open();
  await Promise.all([late, fresh]);
  expect(batches).toEqual(["fresh", "late"]);
});

test("callers that leave free their places", async () => {
  const { model, batches, send, hold, open } = echo();
  await hold();
  const caller = new AbortController();
  const leaving = Array.from({ length: 20 }, () => send("gone", { signal: caller.signal }));
  const staying = send("here");
  caller.abort();
  for (const reply of await Promise.all(leaving)) expect(reply).toMatch(/^CANCELLED/);
  expect(model.statistics.queued).toBe(1);
  open();
  await staying;
  expect(batches).toEqual(["here"]);
});

test("stop finishes what was accepted and refuses the rest", async () => {
  const { model, runner, send, hold, open } = echo();
  await hold();
  const accepted = send("a");
  const stopped = model.stop();
  expect(await send("b")).toMatch(/^UNAVAILABLE/);
  expect(runner.stopped).toBe(false);
  open();
  await stopped;
  expect([await accepted, runner.stopped]).toEqual(["ok", true]);
});

test.each([
  [{ x: fromValues("INT32", [1, 1], [1]) }, "input 'x' of model 'echo': expected datatype FP32, got INT32"],
  [{ x: fromValues("FP32", [1], [1]) }, "input 'x' of model 'echo': expected shape [-1,-1], got [1]"],
  [{ x: fromValues("FP32", [5, 0], []) }, "expected a batch size from 1 to 4 (max_batch_size), got 5"],
  [{ y: fromValues("FP32", [1, 1], [1]) }, "unexpected input 'y' for model 'echo', expected one of [x]"],
  [{}, "model 'echo' needs input 'x', got []"],
])("a request that does not fit is refused: %#", async (inputs, message) => {
  await expect(echo().model.infer({ inputs })).rejects.toThrow(message);
});
