import { PollenError } from "@pollen-ml/core";
import { BaseModel } from "@pollen-ml/model-runtime";
import { RemoteError } from "@pollen-ml/p2p-rpc";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { PeerHealth, RemoteSequential, Replica, ReplicatedModel } from "../src/index.js";

const x = { name: "x", dtype: "FP32", shape: [-1] };
const info = { name: "echo", version: "1", platform: "test", inputs: [x], outputs: [x], maxBatchSize: 8 };
const inputs = { x: fromValues("FP32", [1], [1]) };

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** A peer that works on one request at a time, on the fake clock. Set `error` or `frozen` to break it. */
function fakePeer(serviceMs) {
  const peer = { serviceMs, error: undefined, frozen: false, calls: 0, freeAt: 0 };
  const execute = ({ signal }) =>
    new Promise((resolve, reject) => {
      peer.calls++;
      if (peer.error) return reject(peer.error);
      signal.addEventListener("abort", () => reject(signal.reason));
      peer.freeAt = Math.max(peer.freeAt, performance.now()) + peer.serviceMs;
      setTimeout(() => peer.frozen || resolve({ outputs: inputs }), peer.freeAt - performance.now());
    });
  const ping = async () => {
    if (peer.frozen || (peer.error && !(peer.error instanceof RemoteError))) throw new Error("no answer");
  };
  peer.replica = new Replica(Object.assign(new BaseModel(info), { execute }), new PeerHealth("peer", ping));
  return peer;
}

function swarm(...serviceMs) {
  const peers = serviceMs.map(fakePeer);
  const model = new ReplicatedModel(info);
  model.replicas = peers.map(({ replica }) => replica);
  /** The latency of each call, or its error's code. */
  async function load(callers, callsEach) {
    const results = [];
    const caller = async () => {
      for (let call = 0; call < callsEach; call++) {
        const start = performance.now();
        results.push(
          await model.infer({ inputs }).then(
            () => performance.now() - start,
            ({ code }) => code,
          ),
        );
      }
    };
    const all = Promise.all(Array.from({ length: callers }, caller));
    while (results.length < callers * callsEach) await vi.advanceTimersToNextTimerAsync();
    await all;
    return results;
  }
  return { peers, model, load };
}

test("equal replicas share the load, and a slow one gets little until it recovers", async () => {
  const { peers, load } = swarm(10, 10, 10, 100);
  await load(6, 200);
  for (const { calls } of peers.slice(0, 3)) expect(calls).toBeGreaterThan(350);
  expect(peers[3].calls).toBeLessThan(12);
  peers[3].serviceMs = 10;
  await load(6, 500);
  expect(peers[3].calls).toBeGreaterThan(400);
});

test("a dead peer is banned, no request is spent on it, and the ban expires", async () => {
  const { peers, load } = swarm(10, 10);
  peers[0].error = new PollenError("UNAVAILABLE", "the connection was cut");
  expect((await load(2, 200)).every(Number.isFinite)).toBe(true);
  expect(peers[0].calls).toBe(1);
  peers[0].error = undefined;
  await load(2, 1000);
  expect(peers[0].calls).toBeGreaterThan(300);
});

test("a frozen peer's requests move within 3 s, while a slow one that answers pings keeps its own", async () => {
  const frozen = swarm(10, 10);
  frozen.peers[0].frozen = true;
  const worst = Math.max(...(await frozen.load(4, 5)));
  expect(worst).toBeGreaterThan(1000);
  expect(worst).toBeLessThan(3000);
  const slow = swarm(60_000, 60_000);
  expect(await slow.load(1, 1)).toEqual([60_000]);
});

test("with every replica gone, a request fails in bounded time", async () => {
  const { peers, load } = swarm(10, 10);
  for (const peer of peers) peer.frozen = true;
  expect(await load(2, 1)).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
});

test.each([
  ["INVALID_ARGUMENT", 1],
  ["INTERNAL", 2],
  ["UNAVAILABLE", 4],
])("a reply of %s is tried on %i of four replicas", async (code, tries) => {
  const { peers, load } = swarm(10, 10, 10, 10);
  for (const peer of peers) peer.error = new RemoteError(code, "no");
  expect(await load(1, 1)).toEqual([code]);
  expect(peers.reduce((sum, { calls }) => sum + calls, 0)).toBe(tries);
});

test("a caller that leaves bans no one", async () => {
  const { peers, model } = swarm(1000);
  const leaving = new AbortController();
  const reply = model.infer({ inputs, signal: leaving.signal }).catch(({ code }) => code);
  await vi.advanceTimersByTimeAsync(10);
  leaving.abort();
  expect(await reply).toBe("CANCELLED");
  expect(peers[0].replica).toMatchObject({ usable: true, inFlight: 0, failures: 0 });
});

test("a chain refuses blocks that do not fit each other", () => {
  const text = new BaseModel({ ...info, name: "text", inputs: [{ ...x, dtype: "BYTES" }] });
  expect(() => new RemoteSequential([new BaseModel(info), text])).toThrow(
    "'echo' gives [FP32], but 'text' takes [BYTES]",
  );
  expect(() => new RemoteSequential([])).toThrow("at least one block");
});
