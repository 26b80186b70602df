import { setTimeout as sleep } from "node:timers/promises";
import { PollenError } from "@pollen-ml/core";
import { LayerChain, SwarmClient } from "@pollen-ml/dust-client";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, modelOf, startBroker } from "./support.js";

const TOTAL = 6;

/** Each layer adds to a row all the rows before it, so a cache with any row wrong or missing shows. */
function through(rows, from, to) {
  let values = rows;
  for (let layer = from; layer < to; layer++) {
    let sum = layer;
    values = values.map((value) => {
      sum = (3 * sum + value) % 1009;
      return sum;
    });
  }
  return values;
}

function infoOf(from, to, weights = "w") {
  const tensors = [{ name: "hidden_states", dtype: "INT32", shape: [-1], optional: true }];
  const layers = { model: "toy", weights, from, to, total: TOTAL };
  const io = { inputs: tensors, outputs: tensors, maxBatchSize: 4 };
  return { name: `toy-${from}-${to}`, version: "1", platform: "test", stateful: true, layers, ...io };
}

function toySpan(from, to, { stepMs = 1, weights } = {}) {
  const span = modelOf(infoOf(from, to, weights), {
    caches: new Map(),
    steps: [],
    async execute(request) {
      const { inputs, sequence, parameters } = request;
      if (sequence.end) span.caches.delete(sequence.id);
      if (!inputs.hidden_states) return { outputs: {} };
      await span.before?.(request);
      const cached = span.caches.get(sequence.id) ?? [];
      if (cached.length < parameters.position) throw new PollenError("NOT_FOUND", "no such rows");
      const rows = [...cached.slice(0, parameters.position), ...inputs.hidden_states.data];
      span.caches.set(sequence.id, rows);
      span.steps.push(request);
      const values = through(rows, from, parameters.exit_layer).slice(parameters.position);
      return { outputs: { hidden_states: fromValues("INT32", [values.length], values) } };
    },
  });
  span.statistics.recordExecution(1, 1, stepMs);
  return span;
}

/** A peer for each span, and a caller. One that is `far` measures round trips long enough for relays. */
async function startSwarm(spans, { far = false, ...options } = {}) {
  const servers = [];
  for (const span of spans) servers.push(await startBroker([span], servers[0]));
  const slowMeasures = (request, { method }, next) =>
    method.handle.endsWith("rpc_measure") ? sleep(5).then(() => next(request)) : next(request);
  const peer = await createPeer({
    initialPeers: servers[0].peer.addresses,
    clientInterceptors: far ? [slowMeasures] : [],
  });
  onTestFinished(() => peer.stop());
  const client = await SwarmClient.start(peer, await createDht(peer));
  onTestFinished(() => client.stop());
  await eventually(() =>
    expect(client.routes.flatMap(({ model }) => model.replicas)).toHaveLength(spans.length),
  );
  const earned = new Map();
  const onServed = (peerId, rows) => earned.set(peerId, (earned.get(peerId) ?? 0) + rows);
  const chain = new LayerChain(infoOf(0, TOTAL), {
    ...options,
    swarm: () => ({ peer, routes: client.routes, onServed }),
  });

  let sent = [];
  /** Takes a step, and checks it against all the layers run in one place. */
  async function step(values, { position = sent.length, ...fields } = {}) {
    const inputs = { hidden_states: fromValues("INT32", [values.length], values) };
    const { outputs } = await chain.infer({
      inputs,
      parameters: { position },
      sequence: { id: 1 },
      ...fields,
    });
    sent = [...sent.slice(0, position), ...values];
    expect([...outputs.hidden_states.data]).toEqual(through(sent, 0, TOTAL).slice(position));
  }
  const begin = async () => {
    for (const values of [[1, 2, 3, 4], [5, 6, 7], [8], [9]]) await step(values);
  };
  return { servers, peer, chain, earned, step, begin };
}

// Far above any round trip, even on a busy machine.
const SLOW = { stepMs: 1e6 };

describe.each([{ far: false }, { far: true }])("a chain %o", (settings) => {
  test.each([0, 1, 2])("carries on when peer %i dies in a step", async (victim) => {
    const spans = [0, 2, 4].map((from) => toySpan(from, from + 2));
    const spare = toySpan(2 * victim, 2 * victim + 2, SLOW);
    const { servers, step, begin } = await startSwarm([...spans, spare], settings);
    await begin();
    await step([20, 21], { position: 6 });
    expect(spare.steps).toEqual([]);
    spans[victim].before = () => void servers[victim].peer.stop();
    await step([10]);
    await step([11]);
    expect([...spare.caches.values()].map(({ length }) => length)).toEqual([10]);
    for (const span of spans.filter((_, index) => index !== victim))
      expect(span.steps.filter(({ parameters }) => parameters.position === 0)).toHaveLength(1);
  });

  test("moves to spans that are cut differently", async () => {
    const spans = [toySpan(0, 3), toySpan(3, 6), toySpan(1, 5, SLOW), toySpan(4, 6, SLOW)];
    const { servers, step, begin } = await startSwarm(spans, settings);
    await begin();
    await servers[1].peer.stop();
    await step([10]);
    expect(spans.map(({ steps }) => steps.at(-1).parameters.exit_layer)).toEqual([1, 6, 4, 6]);
  });

  test("rebuilds a cache that a peer has dropped, and leaves a peer that refuses", async () => {
    const spans = [toySpan(0, 3), toySpan(3, 6), toySpan(0, 3, SLOW)];
    const { step, begin } = await startSwarm(spans, settings);
    await begin();
    spans[0].caches.clear();
    await step([10]);
    expect(spans[2].steps).toEqual([]);
    spans[0].before = () => Promise.reject(new PollenError("UNAVAILABLE", "full"));
    await step([11]);
    await eventually(() => expect(spans.map(({ caches }) => caches.size)).toEqual([0, 1, 1]));
  });
});

test.each([
  [false, [4, 4, 1, 1]],
  [true, [4, 3, 1, 1, 1]],
])("with replaysSteps %s, a dropped cache is rebuilt in steps of %o", async (replaysSteps, sizes) => {
  const span = toySpan(0, 6);
  const { step, begin } = await startSwarm([span], { replaysSteps });
  await begin();
  span.caches.clear();
  await step([10]);
  expect(span.steps.slice(4).map(({ inputs }) => inputs.hidden_states.shape[0])).toEqual(sizes);
});

test("a frozen peer is left for a spare", async () => {
  const spans = [toySpan(0, 6), toySpan(0, 6, SLOW)];
  const { servers, step, begin } = await startSwarm(spans);
  await begin();
  spans[0].before = ({ signal }) => sleep(50_000, undefined, { signal });
  await servers[0].peer.libp2p.unhandle("/ipfs/ping/1.0.0");
  await step([10]);
  expect(spans[1].caches.size).toBe(1);
});

test("between distant peers, rows go straight to the next", async () => {
  const spans = [toySpan(0, 3), toySpan(3, 6)];
  const { servers, peer, step } = await startSwarm(spans, { far: true });
  // The first peer's reply is held until the second has the rows, which it can then have only from the first.
  const [connection] = peer.libp2p
    .getConnections()
    .filter(({ remotePeer }) => `${remotePeer}` === servers[0].peer.id);
  await step([1]);
  const pause = (method) => connection.streams.map((stream) => stream[method]());
  spans[0].before = () => void pause("pause");
  spans[1].before = () => void pause("resume");
  await step([2]);
  expect(spans[1].steps).toHaveLength(2);
});

test("a gap names the missing layers, and other weights do not fill it", async () => {
  const spans = [toySpan(3, 4), toySpan(0, 6, { weights: "other" })];
  const { step } = await startSwarm(spans, { local: toySpan(0, 2) });
  const message = expect.stringContaining("no peer serves layers 2:3, 4:6 of 'toy'");
  await expect(step([1])).rejects.toMatchObject({ code: "UNAVAILABLE", message });
});

test("a peer frees the cache when the sequence ends, and when its caller vanishes", async () => {
  const [local, span] = [toySpan(0, 3), toySpan(3, 6)];
  const { peer, chain, step } = await startSwarm([span], { local });
  await step([1]);
  await chain.infer({ inputs: {}, sequence: { id: 1, end: true } });
  await eventually(() => expect([local.caches.size, span.caches.size]).toEqual([0, 0]));
  await step([1], { position: 0 });
  expect(span.caches.size).toBe(1);
  await peer.stop();
  await eventually(() => expect(span.caches.size).toBe(0));
});

test("a step's bid is shared by layers and charged, and peers earn by the row, but neither for a peer's request", async () => {
  const spans = [toySpan(0, 2), toySpan(2, 6)];
  const { servers, peer, earned, step } = await startSwarm(spans);
  for (const { ledger } of servers) ledger.grant(peer.id, 100);
  await step([1, 2, 3], { bid: 6 });
  await step([4], { bid: 6, caller: "a peer", position: 0 });
  expect(spans.map(({ steps }) => steps.map(({ bid }) => bid))).toEqual([
    [2, undefined],
    [4, undefined],
  ]);
  expect(servers.map(({ ledger }) => ledger.accounts()[0].balance)).toEqual([98, 96]);
  expect([...earned.values()]).toEqual([3, 3]);
});
