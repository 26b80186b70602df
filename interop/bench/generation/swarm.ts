import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import type { RunningPollen } from "../../support/pollen.js";
import { SMOLLM } from "../../tests/generation/support.js";
import { comparisonTable, median } from "../report.js";
import { ask, atMost, node, table } from "../swarm/support.js";
import { decodeRate, type Generation, passage, peerAt, pollenAt, race, startPeer } from "./contenders.js";
import { distantPort } from "./distant-port.js";

const DELAY_MS = 20;
const THIRDS = ["0:10", "10:20", "20:30"];
const PROMPTS = [0, 1, 2].map((round) => passage(round, 16));
const rateOf = (runs: readonly Generation[]) => median(runs.map(decodeRate));

async function startChain(
  blocks: readonly string[],
  flags: readonly (readonly string[])[] = [],
): Promise<RunningPollen[]> {
  const start = (index: number, ...more: string[]) =>
    node(SMOLLM, "--blocks", blocks[index], ...(flags[index] ?? []), ...more);
  const first = await start(0);
  const invite = await ask(first, "invite");
  const others = await Promise.all(blocks.slice(1).map((_, index) => start(index + 1, "--join", invite)));
  for (const layers of blocks.slice(1))
    await first.service.waitForOutput(new RegExp(`-layers-${layers.replace(":", "-")}`));
  return [first, ...others];
}

export async function split(): Promise<void> {
  const [whole, [half], agent] = await Promise.all([
    node(SMOLLM),
    startChain(["0:15", "15:30"]),
    startPeer("transformers"),
  ]);
  const contenders = [pollenAt(whole), pollenAt(half), peerAt(agent)];
  await race(contenders, [passage(9, 16)], 24);
  const runs = await race(contenders, PROMPTS, 48);
  for (const each of runs)
    assert.deepEqual(
      each.map(({ text }) => text),
      runs[2].map(({ text }) => text),
    );
  const [one, two, peer] = runs.map(rateOf);
  const row = comparisonTable("Decoding in fp32", "transformers");
  row({ name: "one node", unit: "tokens/s", ours: one, peer, target: 2 });
  row({ name: "split over two", unit: "tokens/s", ours: two, peer, target: 2 });
  comparisonTable(
    "The cost of a split",
    "one node",
  )({ name: "split over two", unit: "tokens/s", ours: two, peer: one, target: 0.8 });
}

/** The milliseconds that a chain's spans have spent on steps of one token, and the number of tokens. */
async function loneSteps(chain: readonly RunningPollen[], blocks: readonly string[]) {
  const total = { ms: 0, tokens: 0 };
  for (const [index, { http }] of chain.entries()) {
    const span = `${basename(SMOLLM)}-layers-${blocks[index].replace(":", "-")}`;
    const { model_stats } = JSON.parse(await (await fetch(`http://${http}/v2/models/${span}/stats`)).text());
    const [{ compute_infer: lone }] = model_stats[0].batch_stats.filter(
      ({ batch_size }: { batch_size: number }) => batch_size === 1,
    );
    total.ms += lone.ns / 1e6;
    total.tokens = lone.count;
  }
  return total;
}

export async function delay(): Promise<void> {
  const row = table(
    `${DELAY_MS} ms each way on every link`,
    "nodes",
    "ms a token, no delay",
    "of that in the layers",
    "with the delay",
    "of that in the layers",
    "the delay as measured",
    "target",
  );
  for (const blocks of [["0:15", "15:30"], THIRDS]) {
    const ports = await Promise.all(blocks.map(() => distantPort(DELAY_MS)));
    const flags = ports.map((port) => port.flags);
    const chain = await startChain(blocks, flags);
    const generate = pollenAt(chain[0]);
    async function timeTokens(count: number): Promise<[wholeMs: number, layersMs: number]> {
      const before = await loneSteps(chain, blocks);
      const rate = decodeRate(await generate(PROMPTS[0], count));
      const after = await loneSteps(chain, blocks);
      return [1000 / rate, (after.ms - before.ms) / (after.tokens - before.tokens)];
    }
    await generate(PROMPTS[0], 8);
    const far = await timeTokens(32);
    for (const port of ports) port.delayMs = 0;
    const near = await timeTokens(48);
    const heldMs = median(ports.flatMap((port) => port.heldMs));
    const target = Math.round(10 * (near[0] + blocks.length * heldMs)) / 10;
    row(blocks.length, ...near, ...far, heldMs, atMost(far[0], target));
    for (const port of ports) port.close();
  }
}

function residentMegabytes({ service }: RunningPollen): number {
  return (
    Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${service.process.pid}/status`, "utf8"))?.[1]) / 1000
  );
}

/** Every node is in a swarm and has answered once, so that the figures differ only by the model. */
export async function memory(): Promise<void> {
  const [empty, whole, thirds] = await Promise.all([node(), node(SMOLLM), startChain(THIRDS)]);
  for (const running of [empty, whole]) await ask(running, "invite");
  for (const running of [whole, thirds[0]]) await pollenAt(running)(PROMPTS[0], 16);
  const added = (running: RunningPollen) => residentMegabytes(running) - residentMegabytes(empty);
  const row = table("Memory that a model adds to a node, in fp32", "layers", "MB", "share", "target");
  row("0:30", added(whole), 1, "");
  for (const [index, third] of thirds.entries()) {
    const share = added(third) / added(whole);
    row(THIRDS[index], added(third), share, atMost(share, 0.5));
  }
}
