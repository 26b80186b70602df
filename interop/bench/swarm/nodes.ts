import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { repositoryRoot } from "../../support/paths.js";
import type { RunningPollen } from "../../support/pollen.js";
import { median } from "../report.js";
import { MINILM, sentences } from "../text-models/corpus.js";
import { inTurns, post, throughput } from "../text-models/load.js";
import { ask, atLeast, atMost, node, SECONDS, table } from "./support.js";

const EXAMPLES = join(repositoryRoot, "examples/models");
const embedAt =
  ({ http }: RunningPollen) =>
  (input: string[]) =>
    post(`http://${http}/v1/embeddings`, { input });

export async function relay(): Promise<void> {
  const holder = await node(MINILM);
  const [direct, relayed] = [holder, await node("--join", await ask(holder, "invite"))].map(embedAt);
  const texts = sentences(Math.round(640 * SECONDS));
  assert.equal(await relayed(texts.slice(0, 1)), await direct(texts.slice(0, 1)));
  const crowd = { callers: 32, textsPerRequest: 1 };
  // Short texts, because it takes many requests to warm a JIT compiler.
  for (const send of [relayed, direct]) await throughput(Array(4 * texts.length).fill("a"), crowd, send);

  const row = table(
    "MiniLM through a second node",
    "load",
    "direct, texts/s",
    "relayed, texts/s",
    "ratio",
    "target",
  );
  for (const load of [crowd, { callers: 4, textsPerRequest: 32 }]) {
    const { near, far } = await inTurns({
      near: () => throughput(texts, load, direct),
      far: () => throughput(texts, load, relayed),
    });
    row(
      `${load.callers} callers, ${load.textsPerRequest} a request`,
      near,
      far,
      far / near,
      atLeast(far / near, 0.85),
    );
  }
}

function cpuMs({ service }: RunningPollen): number {
  const fields = readFileSync(`/proc/${service.process.pid}/stat`, "utf8").split(") ")[1].split(" ");
  return 10 * (Number(fields[11]) + Number(fields[12]));
}

export async function joining(): Promise<void> {
  const row = table("Starting and joining", "case", "unit", "figure", "target");
  const founder = await node();
  const invite = await ask(founder, "invite");
  async function timed(name: string, args: string[], target: number, until?: () => Promise<unknown>) {
    const times: number[] = [];
    for (let round = 0; round < 3; round++) {
      const start = performance.now();
      const started = await node(...args);
      while (
        await until?.().then(
          () => false,
          () => true,
        )
      )
        await sleep(5);
      times.push(performance.now() - start);
      await started.stop();
    }
    row(name, "ms", median(times), atMost(median(times), target));
  }
  await timed("`serve examples/models` to ready", [EXAMPLES], 1500);
  await timed("the same with `--join`", [EXAMPLES, "--join", invite], 1500);
  const answers = () => embedAt(founder)(["a"]);
  await timed(
    "`serve MiniLM --join` to an answer through the founder",
    [MINILM, "--join", invite],
    2000,
    answers,
  );

  const members = [founder, await node(EXAMPLES, "--join", invite), await node(EXAMPLES, "--join", invite)];
  await sleep(2000);
  // Three rounds of announcements, and the collections with which V8 shrinks an idle heap.
  const [before, ms] = [members.map(cpuMs), 60_000 * SECONDS];
  await sleep(ms);
  const percent = Math.max(...members.map((member, index) => (100 * (cpuMs(member) - before[index])) / ms));
  row("the busiest of three idle nodes", "% of a core", percent, atMost(percent, 1));
}
