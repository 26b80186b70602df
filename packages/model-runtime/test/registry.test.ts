import { expect, test } from "vitest";
import { BaseModel, ModelRegistry } from "../src/index.js";

class Empty extends BaseModel {
  released = false;
  constructor(name, version = "1") {
    super({ name, version, platform: "test", inputs: [], outputs: [], maxBatchSize: 0 });
  }
  async execute() {
    return { outputs: {} };
  }
  async release() {
    this.released = true;
  }
}

const source = (openers) => ({
  names: async () => Object.keys(openers),
  open: async (name) => openers[name](),
});

test("the newest version answers unless one is named", async () => {
  const registry = new ModelRegistry([
    source({ m: () => [new Empty("m", "9"), new Empty("m", "10")], idle: null }),
  ]);
  await registry.load("m");
  expect([registry.get("m").info.version, registry.get("m", "9").info.version]).toEqual(["10", "9"]);
  expect(() => registry.get("m", "3")).toThrow("'m' version 3 is not found; it has [10,9]");
  expect(await registry.index()).toEqual([
    { name: "idle" },
    { name: "m", version: "10", state: "READY" },
    { name: "m", version: "9", state: "READY" },
  ]);
});

test("a reload replaces the model, and a failed one keeps it", async () => {
  const openers = { m: () => [new Empty("m")] };
  const registry = new ModelRegistry([source(openers)]);
  await registry.load("m");
  const first = registry.get("m");
  await registry.load("m");
  const second = registry.get("m");
  openers.m = () => Promise.reject(new Error("damaged"));
  await expect(registry.load("m")).rejects.toThrow("damaged");
  expect([first.released, second.released, registry.ready]).toEqual([true, false, true]);
  expect(registry.get("m")).toBe(second);
});

test("a failed load makes the registry unready until it is unloaded", async () => {
  const registry = new ModelRegistry([source({ m: () => Promise.reject(new Error("damaged")) })]);
  await expect(registry.load("m")).rejects.toThrow();
  expect(registry.ready).toBe(false);
  expect(await registry.index()).toEqual([{ name: "m", state: "UNAVAILABLE", reason: "damaged" }]);
  await registry.unload("m");
  expect(registry.ready).toBe(true);
});

test("two models never share a name", async () => {
  const companion = new Empty("a");
  const registry = new ModelRegistry([
    source({ b: () => [new Empty("b"), companion], c: null }),
    source({ c: null }),
  ]);
  await registry.add(new Empty("a"));
  await expect(registry.load("b")).rejects.toThrow("two models are named 'a'");
  await expect(registry.load("c")).rejects.toThrow("two models are named 'c'");
  expect(companion.released).toBe(true);
});

test("a reload does not wait for the old model's stream, and an unload does", async () => {
  const registry = new ModelRegistry([source({ m: () => [new Empty("m")] })]);
  await registry.load("m");
  const first = registry.get("m");
  const stream = first.stream({ inputs: {} });
  await stream.next();
  await registry.load("m");
  await registry.load("m");
  const releasedAtUnload = registry.unload("m").then(() => first.released);
  await new Promise(setImmediate);
  expect(first.released).toBe(false);
  await stream.next();
  expect(await releasedAtUnload).toBe(true);
});
