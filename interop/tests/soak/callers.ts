// The callers of one node, inside its namespace.
import { AssertionError } from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { Random } from "../../support/random.js";
import { answerCommands } from "../swarm/commands.js";
import { Jobs } from "./jobs.js";
import {
  chat,
  checkChat,
  checkEmbeddings,
  checkSums,
  embed,
  type References,
  request,
  TEXTS,
} from "./workloads.js";

/** Each caller rests this long between requests, which leaves three nodes room on two cores. */
const PAUSE_MS = { http: 40, grpc: 40, bids: 40, embeddings: 60, chat: 300, jobs: 100 };
/** A request moves to another peer after 2 s of silence, and both peers may then charge for it. */
const MAY_HAVE_MOVED_MS = 1500;

type Kind = keyof typeof PAUSE_MS;

const answered: Partial<Record<Kind, number>> = {};
const faults: string[] = [];
const dust = { charged: 0, inDoubt: 0 };
const loops: Promise<void>[] = [];
let excusedFailures = 0;
/** The kinds that may fail now. Replaced whenever the swarm is disturbed or has recovered. */
let excused: readonly Kind[] = [];
let stopping = false;
let node: { http: string; grpc: string; dashboard: { url: string; token: string } };
let jobs: Jobs;

async function repeat(kind: Kind, call: () => Promise<unknown>): Promise<void> {
  let count = 0;
  for (; !stopping && faults.length < 5; await sleep(PAUSE_MS[kind])) {
    answered[kind] = count;
    const excusedAtStart = excused;
    try {
      await call();
      count++;
    } catch (error) {
      const isExcused = !(error instanceof AssertionError) && [...excusedAtStart, ...excused].includes(kind);
      if (isExcused) excusedFailures++;
      else faults.push(`${kind}: ${String(error).slice(0, 600)}`);
    }
  }
}

async function bid(client: ModelClient, random: Random): Promise<void> {
  const amount = 1 + random.below(3);
  const [began, stage] = [performance.now(), excused];
  try {
    dust.charged += await checkSums(client, random, amount);
  } finally {
    if (stage !== excused || performance.now() - began > MAY_HAVE_MOVED_MS) dust.inDoubt += 2 * amount;
  }
}

answerCommands({
  attach({ dataDir }: { dataDir: string }) {
    node = JSON.parse(readFileSync(join(dataDir, "node.json"), "utf8"));
    const { url, token } = node.dashboard;
    jobs = new Jobs(new JobSubmissionClient(url, { token }), `${dataDir}.runs`);
  },

  operate: async ({ path, body }: { path: string; body: object }) =>
    (await request(node.dashboard.url + path, body, node.dashboard.token)).json(),

  status: async () => (await request(`${node.http}/pollen/status`)).json(),

  async reload({ model }: { model: string }) {
    await request(`${node.http}/v2/repository/models/${model}/load`, {});
  },

  async references(): Promise<References> {
    const [vectors, answers] = [[] as number[][], [] as string[]];
    for (const text of TEXTS) {
      vectors.push(...(await embed(node.http, [text])));
      answers.push(await chat(node.http, text));
    }
    return { vectors, answers };
  },

  start({ seed, references, bids }: { seed: number; references: References; bids: boolean }) {
    const [http, grpc] = [node.http, node.grpc].map((url) => new ModelClient(url, "add_sub"));
    const calls: Partial<Record<Kind, (random: Random) => Promise<unknown>>> = {
      http: (random) => checkSums(http, random),
      grpc: (random) => checkSums(grpc, random),
      embeddings: (random) => checkEmbeddings(node.http, random, references),
      chat: (random) => checkChat(node.http, random, references),
      jobs: (random) => jobs.runOne(random),
      ...(bids && { bids: (random) => bid(http, random) }),
    };
    for (const [index, [kind, call]] of Object.entries(calls).entries()) {
      const random = new Random(seed * 10 + index);
      loops.push(repeat(kind as Kind, () => call(random)));
    }
  },

  excuse({ kinds }: { kinds: Kind[] }) {
    excused = kinds;
  },

  report: () => ({ answered, faults, excusedFailures }),

  async finish() {
    stopping = true;
    await Promise.all(loops);
    return { answered, faults, excusedFailures, dust, jobs: await jobs.audit() };
  },
});
