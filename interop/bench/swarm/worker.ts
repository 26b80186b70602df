// A replica that waits instead of computing, or a caller of any model.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DustBroker, Ledger } from "@pollen-ml/dust-broker";
import { SwarmClient } from "@pollen-ml/dust-client";
import { type InferRequest, type Model, ScheduledModel, type Tensors } from "@pollen-ml/model-runtime";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { answerCommands } from "../../tests/swarm/commands.js";

export interface Load {
  readonly seconds: number;
  /** Each waits for its last reply, and then for about `pauseMs`. */
  readonly callers?: number;
  readonly pauseMs?: number;
  /** In place of callers: requests a second, at random moments, whatever the replies do. */
  readonly arrivals?: number;
  readonly bid?: number;
}

export interface LoadResult {
  readonly rate: number;
  readonly latencies: number[];
  readonly failures: number;
}

interface Target {
  readonly name: string;
  /** Through hivemind's protocol, even to a Pollen peer. */
  readonly asExpert?: boolean;
  readonly replicas?: number;
  /** An input of ones, and the last value of its answer. */
  readonly shape?: number[];
  readonly expected?: number;
  readonly texts?: string[];
}

const ledger = new Ledger();
const peer = await createPeer();
let client: SwarmClient;
let model: Model;
let samples: Tensors[];
let expected: number | undefined;
let serviceMs = 0;

async function join(address: string | undefined) {
  if (address) await peer.connect(address);
  return createDht(peer);
}

function waitingModel(): Model {
  const tensors = [{ name: "x", dtype: "FP32" as const, shape: [-1, 1] }];
  const info = {
    name: "wait",
    version: "1",
    platform: "bench",
    inputs: tensors,
    outputs: tensors,
    maxBatchSize: 1,
  };
  const runner = {
    freeSlots: 1,
    async run([{ inputs }]: readonly InferRequest[]) {
      runner.freeSlots--;
      await sleep(serviceMs);
      runner.freeSlots++;
      return [{ outputs: inputs }];
    },
    async stop() {},
  };
  return new ScheduledModel(info, runner, { fingerprint: async () => "wait" });
}

async function load({ seconds, callers = 1, pauseMs, arrivals, bid }: Load): Promise<LoadResult> {
  const latencies: number[] = [];
  const start = performance.now();
  const end = start + 1000 * seconds;
  let [sent, failures] = [0, 0];
  async function call(dueAt = performance.now()): Promise<void> {
    const response = await model
      .infer({ inputs: samples[sent++ % samples.length], bid })
      .catch(() => undefined);
    if (!response) return void failures++;
    latencies.push(performance.now() - dueAt);
    assert.equal(response.parameters?.dust_charged, bid);
    const last = response.outputs[model.info.outputs[0].name].data.at(-1) as number;
    assert(expected === undefined ? Number.isFinite(last) : Math.abs(last - expected) < 1e-3);
  }
  async function caller(): Promise<void> {
    while (performance.now() < end) {
      await call();
      if (pauseMs) await sleep(2 * pauseMs * Math.random());
    }
  }
  const calls = arrivals ? [] : Array.from({ length: callers }, caller);
  for (let dueAt = start; arrivals && dueAt < end; dueAt -= (1000 * Math.log(1 - Math.random())) / arrivals) {
    if (dueAt > performance.now()) await sleep(dueAt - performance.now());
    calls.push(call(Math.min(dueAt, performance.now())));
  }
  await Promise.all(calls);
  return { rate: (1000 * latencies.length) / (performance.now() - start), latencies, failures };
}

answerCommands({
  async serve({ address, ms }: { address?: string; ms: number }) {
    serviceMs = ms;
    await (await DustBroker.start(peer, await join(address), { ledger })).serve([waitingModel()]);
    return peer.addresses[0];
  },
  pace({ ms }: { ms: number }) {
    serviceMs = ms;
  },
  grant: ({ peerId }: { peerId: string }) => ledger.grant(peerId, 1e9),

  async connect({ address }: { address: string }) {
    client = await SwarmClient.start(peer, await join(address));
    return peer.id;
  },
  async choose({ name, asExpert, replicas = 1, shape = [1, 1], texts, ...target }: Target) {
    const find = () => (asExpert ? client.expert(name) : client.model(name)).catch(() => undefined);
    let found = await find();
    for (; found?.replicas.length !== replicas; found = await find()) await sleep(50);
    model = found;
    const tensors = texts?.map((text) => fromValues("BYTES", [1, 1], [text])) ?? [
      new Tensor("FP32", shape, new Float32Array(shape[0] * shape[1]).fill(1)),
    ];
    samples = tensors.map((tensor) => ({ [model.info.inputs[0].name]: tensor }));
    expected = target.expected;
  },
  load,
});
