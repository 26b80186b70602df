import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { describe, expect, test, vi } from "vitest";
import {
  BaseModel,
  ComputePool,
  EnsembleModel,
  ModelRegistry,
  OnDemandLoader,
  ResponseCache,
  ResponseStore,
  SequenceModel,
} from "../src/index.js";

const spec = (name) => ({ name, dtype: "INT32", shape: [-1, 1] });
const infoOf = (name, inputs = ["x"], outputs = ["y"]) => ({
  name,
  version: "1",
  platform: "test",
  maxBatchSize: 8,
  inputs: inputs.map(spec),
  outputs: outputs.map(spec),
});
const int = (value) => fromValues("INT32", [1, 1], [value]);
const ask = async (model, x, more) =>
  (await model.infer({ inputs: { x: int(x) }, ...more })).outputs.y.data[0];

class Func extends BaseModel {
  constructor(name, func, release = async () => {}) {
    super(infoOf(name));
    Object.assign(this, { func, release });
  }
  async execute(request) {
    return { outputs: { y: int(await this.func(request.inputs.x.data[0], request)) } };
  }
}

describe("an ensemble", () => {
  const step = (model, x, y) => ({ model, inputs: { x }, outputs: { y } });
  async function build(steps, funcs, outputs = ["y"]) {
    const registry = new ModelRegistry();
    for (const [name, func] of Object.entries(funcs)) await registry.add(new Func(name, func));
    return [new EnsembleModel({ ...infoOf("e", ["x"], outputs), steps }, registry), registry];
  }

  test("runs independent steps together, and only those that are needed", async () => {
    const waiting = [];
    const held = (x) => new Promise((resolve) => waiting.push(() => resolve(x + 1)));
    const [ensemble] = await build([step("a", "x", "y"), step("a", "x", "z")], { a: held }, ["y", "z"]);
    const both = ensemble.infer({ inputs: { x: int(1) } });
    const one = ensemble.infer({ inputs: { x: int(5) }, outputs: ["z"] });
    await vi.waitUntil(() => waiting.length === 3);
    for (const release of waiting) release();
    expect((await both).outputs).toEqual({ y: int(2), z: int(2) });
    expect((await one).outputs).toEqual({ z: int(6) });
  });

  test("follows a reloaded step past its cache, and is unavailable without it", async () => {
    const [ensemble, registry] = await build([step("a", "t", "y"), step("a", "x", "t")], { a: (x) => x + 1 });
    ensemble.cache = new ResponseCache();
    expect(await ask(ensemble, 1)).toBe(3);
    await registry.add(new Func("a", (x) => x * 10));
    expect(await ask(ensemble, 1)).toBe(100);
    await registry.unload("a");
    await expect(ask(ensemble, 1)).rejects.toMatchObject({
      code: "UNAVAILABLE",
      message: expect.stringMatching(/in ensemble 'e'.*'a'/),
    });
  });

  test("refuses requests once those that wait for a later step hold too many bytes", async () => {
    const waiting = [];
    const held = (x) => new Promise((resolve) => waiting.push(() => resolve(x)));
    const [{ info }, registry] = await build([step("a", "x", "y")], { a: held });
    const ensemble = new EnsembleModel(
      {
        ...info,
        inputs: [spec("x"), { name: "image", dtype: "UINT8", shape: [-1, -1] }],
        steps: [step("a", "x", "y")],
      },
      registry,
    );
    const image = new Tensor("UINT8", [1, 2 ** 28], new Uint8Array(2 ** 28));
    const call = () => ensemble.infer({ inputs: { x: int(1), image } });
    for (let round = 0; round < 2; round++) {
      const admitted = Promise.all([call(), call()]);
      await expect(call()).rejects.toThrow("is full at 536870912 bytes");
      for (const release of waiting.splice(0)) release();
      await admitted;
    }
  });

  test("keeps the steps of a sequence in order through a step that would reorder them", async () => {
    const seen = [];
    const late = (x) => new Promise((resolve) => setTimeout(resolve, 20 - 10 * x, x));
    const [ensemble] = await build([step("late", "x", "t"), step("log", "t", "y")], {
      late,
      log: (x) => seen.push(x),
    });
    await Promise.all(
      [0, 1, 2].map((x) => ask(ensemble, x, { sequence: { id: 1, start: x === 0, end: false } })),
    );
    expect(seen).toEqual([0, 1, 2]);
  });

  test.each([
    [[step("a", "t", "y")], "no input or step gives the ensemble's tensor 't'"],
    [[step("a", "x", "y"), step("a", "x", "y")], "two sources"],
    [[step("a", "t", "y"), step("a", "y", "t")], "needs its own output"],
    [[step("a", "x", "y"), step("a", "x", "t")], "no output of the ensemble needs"],
    [[{ model: "a", inputs: { w: "x" }, outputs: { y: "y" } }], "maps 'w', but its inputs are [x]"],
    [[{ model: "a", inputs: {}, outputs: { y: "y" } }], "does not map its input 'x'"],
  ])("refuses wiring that cannot run: %#", async (steps, message) => {
    await expect(build(steps, { a: (x) => x })).rejects.toThrow(message);
  });
});

describe("sequences", () => {
  function counter(gain = 1, options = {}, scheduler = {}) {
    const runner = {
      freeSlots: 1,
      stop: vi.fn(async () => {}),
      run: async (requests) =>
        requests.map(({ inputs }) => {
          if (inputs.x.data[0] < 0) throw new Error("negative");
          const sum = int(inputs.before.data[0] + gain * inputs.x.data[0]);
          return { outputs: { y: sum, after: sum } };
        }),
    };
    const states = [{ input: "before", output: "after", initial: int(0) }];
    return [
      new SequenceModel(infoOf("count"), runner, scheduler, { states, maxIdleMicros: 60e6, ...options }),
      runner,
    ];
  }
  const at = (id, flag) => ({ sequence: { id, start: flag === "start", end: flag === "end" } });

  test("steps sent at once run in order, in batches with other sequences, each with its own state", async () => {
    const [model] = counter();
    const run = (id, x) => Promise.all(["start", "", "end"].map((flag) => ask(model, x, at(id, flag))));
    expect(await Promise.all([run(7, 1), run("7", 10)])).toEqual([
      [1, 2, 3],
      [10, 20, 30],
    ]);
    expect([model.statistics.executionCount, model.openSequences]).toEqual([3, 0]);
  });

  test("a failed step leaves the state, which callers never see", async () => {
    const [model] = counter();
    await ask(model, 5, at(1, "start"));
    await expect(ask(model, -1, at(1))).rejects.toThrow("negative");
    expect((await model.infer({ inputs: { x: int(1) }, ...at(1, "end") })).outputs).toEqual({ y: int(6) });
  });

  test("a refused step may be sent again: a last one ends nothing, and a first one begins nothing", async () => {
    const [model, runner] = counter(1, {}, { queuePolicy: { maxQueueSize: 1 } });
    await ask(model, 5, at(1, "start"));
    runner.freeSlots = 0;
    const queued = ask(model, 1, at(2, "start"));
    await expect(ask(model, 1, at(1, "end"))).rejects.toThrow("is full");
    await expect(ask(model, 1, at(3, "start"))).rejects.toThrow("is full");
    runner.freeSlots = 1;
    runner.onSlotFreed();
    await queued;
    expect(await ask(model, 1, at(1, "end"))).toBe(6);
    await expect(ask(model, 1, at(3))).rejects.toThrow("START flag");
  });

  test("an idle sequence is forgotten", async () => {
    const [model] = counter(1, { maxIdleMicros: 1000 });
    await ask(model, 1, at(1, "start"));
    await vi.waitUntil(() => model.openSequences === 0);
    await expect(ask(model, 1, at(1))).rejects.toThrow("START flag");
  });

  test("through a reload, a sequence ends on the old model, which then stops", async () => {
    const [[old, oldRunner], [next, nextRunner]] = [counter(1), counter(100)];
    const registry = new ModelRegistry();
    await registry.add(old);
    await ask(old, 1, at(1, "start"));
    await registry.add(next);
    expect([await ask(next, 1, at(2, "start")), await ask(next, 1, at(1))]).toEqual([100, 2]);
    expect(oldRunner.stop).not.toHaveBeenCalled();
    await ask(next, 1, at(1, "end"));
    await registry.stop();
    expect([oldRunner.stop.mock.calls.length, nextRunner.stop.mock.calls.length]).toEqual([1, 1]);
  });
});

test("the cache tells parameters apart, keeps its own copy, and drops the least recently used", async () => {
  let calls = 0;
  const model = new Func("m", () => ++calls);
  model.cache = new ResponseCache(new ResponseStore(2000));
  (await model.infer({ inputs: { x: int(1) } })).outputs.y.data[0] = 99;
  const answers = [];
  for (const [x, parameters] of [[1], [1, { k: 1 }], [1], [2], [1], [1, { k: 1 }]])
    answers.push(await ask(model, x, { parameters }));
  expect(answers).toEqual([1, 2, 1, 3, 1, 4]);
  expect(model.statistics.cacheHits.count).toBe(3);
});

test("on demand, callers share one load, and the least recently used model makes room", async () => {
  const pool = new ComputePool({ memoryBytes: 250 });
  const opened = [];
  let leastFree = Infinity;
  const registry = new ModelRegistry([
    {
      names: async () => ["a", "b", "c", "broken"],
      sizeOf: async (name) => (name === "broken" ? 0 : 100),
      async open(name) {
        if (name === "broken") throw new Error("bad file");
        opened.push(name);
        pool.freeBytes -= 100;
        leastFree = Math.min(leastFree, pool.freeBytes);
        return [
          new Func(
            name,
            (x) => x,
            async () => void Object.assign(pool, { freeBytes: pool.freeBytes + 100 }),
          ),
        ];
      },
    },
  ]);
  registry.loader = new OnDemandLoader(registry, pool);
  const call = async (name) => ask(await registry.acquire(name), 1);
  await Promise.all([call("a"), call("a")]);
  for (const name of "bac") await call(name);
  expect([opened.join(""), leastFree]).toEqual(["abc", 50]);
  expect(
    registry
      .models()
      .map(({ info }) => info.name)
      .sort(),
  ).toEqual(["a", "c"]);
  expect(await Promise.all([..."abcabcabc"].map(call))).toEqual(Array(9).fill(1));
  await expect(call("broken")).rejects.toThrow("bad file");
  await expect(call("absent")).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(registry.ready).toBe(true);
});

test("on demand, a model with an open stream stays, and holds up no other load", async () => {
  const open = async (name) => {
    const model = new Func(name, (x) => x);
    model.info.decoupled = name === "streams";
    return [model];
  };
  const registry = new ModelRegistry([{ names: async () => ["streams", "other"], open }]);
  registry.loader = new OnDemandLoader(registry, new ComputePool({ memoryBytes: -1 }));
  await (await registry.acquire("streams")).stream({ inputs: { x: int(1) } }).next();
  expect(await ask(await registry.acquire("other"), 2)).toBe(2);
  expect(registry.find("streams")).toBeDefined();
});

test("on demand, the requests that wait for a load have a budget of bytes", async () => {
  const registry = new ModelRegistry([
    { names: async () => ["m"], open: async () => [new Func("m", (x) => x)] },
  ]);
  registry.loader = new OnDemandLoader(registry, new ComputePool());
  const waits = await Promise.allSettled(
    [200e6, 200e6, 100].map((bytes) => registry.acquire("m", "", bytes)),
  );
  expect(waits.map(({ reason }) => reason?.code)).toEqual([undefined, "UNAVAILABLE", undefined]);
});
