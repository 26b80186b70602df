import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SwarmClient } from "@pollen-ml/dust-client";
import { BaseModel, ScheduledModel } from "@pollen-ml/model-runtime";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { onTestFinished, vi } from "vitest";
import { DustBroker, Ledger } from "../src/index.js";

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });
export const row = (...values) => ({ x: fromValues("FP32", [1, values.length], values) });
export const valuesOf = ({ outputs }) => [...Object.values(outputs)[0].data];

export function scratchFile(name) {
  const folder = mkdtempSync(join(tmpdir(), "pollen-dust-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

export function infoOf(name, more = {}) {
  const tensor = (name) => [{ name, dtype: "FP32", shape: [-1, -1] }];
  const io = { inputs: tensor("x"), outputs: tensor("y") };
  return { name, version: "1", platform: "test", ...io, maxBatchSize: 2 ** 22, ...more };
}

/** A model made of the given methods. Those of one name and fingerprint are replicas. */
export function modelOf(info, methods) {
  return Object.assign(new BaseModel(info), { fingerprint: async () => "same", ...methods });
}

export function scaler(name, factor, methods = {}) {
  const scale = ({ shape, data }) =>
    new Tensor(
      "FP32",
      shape,
      data.map((value) => value * factor),
    );
  return modelOf(infoOf(name), {
    execute: async ({ inputs }) => ({ outputs: { y: scale(inputs.x) } }),
    backward: async (_, { y }) => ({ outputs: { x: scale(y) } }),
    fingerprint: async () => `times ${factor}`,
    ...methods,
  });
}

/** An echo behind the real scheduler. It runs one request at a time, and none until `open` is called. */
export function gated(name) {
  const ran = [];
  const gate = Promise.withResolvers();
  const runner = {
    freeSlots: 1,
    async run([{ id, inputs }]) {
      ran.push(id);
      this.freeSlots--;
      await gate.promise;
      this.freeSlots++;
      if (id === "bad") throw new Error("it broke");
      return [{ outputs: { y: inputs.x } }];
    },
    async stop() {},
  };
  const model = new ScheduledModel(infoOf(name), runner, {
    maxBatchCost: 0,
    fingerprint: async () => "gated",
  });
  onTestFinished(() => gate.resolve());
  return { model, ran, open: gate.resolve };
}

async function startPeer(first) {
  const peer = await createPeer({ initialPeers: first?.peer.addresses });
  onTestFinished(() => peer.stop());
  return { peer, dht: await createDht(peer) };
}

export async function startBroker(models, first) {
  const { peer, dht } = await startPeer(first);
  const ledger = new Ledger();
  const broker = await DustBroker.start(peer, dht, { ledger });
  onTestFinished(() => broker.stop().then(() => ledger.close()));
  await broker.serve(models);
  await broker.announced();
  return { peer, dht, broker, ledger };
}

export async function startClient(first, options) {
  const { peer, dht } = await startPeer(first);
  const client = await SwarmClient.start(peer, dht, options);
  onTestFinished(() => client.stop());
  return { peer, dht, client };
}

/** The model, once the client knows of all its replicas. */
export function replicated(client, name, count = 1) {
  return eventually(async () => {
    const model = await client.model(name);
    if (model.replicas.length !== count) throw new Error(`${model.replicas.length} replicas of '${name}'`);
    return model;
  });
}
