import assert from "node:assert/strict";
import { SMOLLM } from "../../tests/generation/support.js";
import { comparisonTable, median } from "../report.js";
import { node } from "../swarm/support.js";
import {
  decodeRate,
  type Generate,
  type Generation,
  type PRECISIONS,
  passage,
  peerAt,
  pollenAt,
  race,
  startPeer,
  tokenizer,
} from "./contenders.js";

const SESSIONS = 8;
const LONG = 1000;
const ROUNDS = [0, 1, 2];

const ORDERS =
  '[{"name": "Alice Moreau", "email": "alice.moreau@example.com", "city": "Lyon"}, {"name": "Bruno Keller", "email": "b.keller@example.org", "city": "Basel"}, {"name": "Chiara Conti", "email": "chiara.conti@example.net", "city": "Turin"}]';
const CODE =
  "def total_price(items, tax_rate):\n    total = 0\n    for item in items:\n        if item.quantity > 0:\n            total += item.price * item.quantity\n    return total * (1 + tax_rate)";
const NOTE =
  "The commitee met on Tuesday to discuss the new libary. Members agreed that the building should open in March, and that the reading room will stay open until nine in the evening. The treasurer said that the budget is sufficent for the first year, but that more money will be needed for books after that.";
const TASKS = {
  "rewriting and extraction": [
    `Correct the spelling in this text and change nothing else:\n\n${NOTE}`,
    `Add a docstring to this function and give the whole function:\n\n${CODE}`,
    `Extract each person's name and email from this JSON, as JSON:\n\n${ORDERS}`,
    `Quote the sentence of this text that is about the budget:\n\n${NOTE}`,
  ],
  "other answers": [
    "Why is the sky blue?",
    "Write a short story about a lighthouse keeper.",
    "How do I make a good cup of tea?",
  ],
};

const asChat = (text: string) =>
  Array.from(tokenizer.encodeIds(`<|im_start|>user\n${text}<|im_end|>\n<|im_start|>assistant\n`));
const overallRate = (runs: readonly Generation[]) =>
  runs.reduce((sum, { count }) => sum + count - 1, 0) /
  runs.reduce((sum, { decodeSeconds }) => sum + decodeSeconds, 0);

async function rateTogether(generate: Generate, round: number): Promise<number> {
  const prompts = Array.from({ length: SESSIONS }, (_, index) => passage(index + round, 8));
  const began = performance.now();
  const runs = await Promise.all(prompts.map((prompt) => generate(prompt, 96)));
  return runs.reduce((sum, { count }) => sum + count, 0) / ((performance.now() - began) / 1000);
}

export async function besideLlamaCpp(precision: (typeof PRECISIONS)[number]): Promise<void> {
  const [running, agent] = await Promise.all([node(SMOLLM, "--precision", precision), startPeer(precision)]);
  const contenders = [pollenAt(running), peerAt(agent, 0), peerAt(agent, 1)];
  await race(contenders, [passage(9, 16)], 32);
  const row = comparisonTable(`One node in ${precision}`, "llama.cpp");
  function compare(name: string, runs: Generation[][], rate: (run: Generation) => number, target: number) {
    const [ours, ...peers] = runs.map((each) => median(each.map(rate)));
    row({ name, unit: "tokens/s", ours, peer: Math.max(...peers), target });
    return { ours, bestPeer: contenders[1 + peers.indexOf(Math.max(...peers))] };
  }

  const short = await race(
    contenders,
    ROUNDS.map((round) => passage(round, 16)),
    64,
  );
  // llama.cpp keeps its cache in 16 bits, so even in fp32 a near tie may fall the other way.
  if (precision === "fp32") assert(short[0].some(({ text }, round) => text === short[1][round].text));
  const { ours: alone, bestPeer } = compare("decoding, short context", short, decodeRate, 1);
  const long = await race(
    contenders,
    ROUNDS.map((round) => passage(round, LONG)),
    32,
  );
  compare("decoding at 1,000 tokens", long, decodeRate, 0.8);
  compare(
    "a prompt of 1,000 tokens",
    long,
    ({ promptSeconds }) => LONG / promptSeconds,
    precision === "int4" ? 1 : 1.3,
  );

  const ownRows = [];
  for (const [name, tasks] of Object.entries(TASKS)) {
    const [drafted, plain] = await race(
      [pollenAt(running, { draft: true }), pollenAt(running, { draft: false })],
      tasks.map(asChat),
      96,
    );
    const changed = drafted.filter(({ text }, index) => text !== plain[index].text).length;
    if (precision === "fp32") assert.equal(changed, 0);
    const ours = overallRate(drafted);
    const isFitting = tasks === TASKS["rewriting and extraction"];
    ownRows.push({
      name: `drafting, ${name} (${changed} of ${tasks.length} changed)`,
      ours,
      peer: overallRate(plain),
      target: isFitting ? undefined : 0.95,
    });
    if (!isFitting) continue;
    const peer: Generation[] = [];
    for (const [index, task] of tasks.entries())
      peer.push(await bestPeer(asChat(task), drafted[index].count));
    row({ name, unit: "tokens/s", ours, peer: overallRate(peer), target: 2 });
  }

  const together: number[] = [];
  for (const round of ROUNDS) together.push(await rateTogether(contenders[0], round));
  ownRows.push({ name: `${SESSIONS} sessions at once`, ours: median(together), peer: alone, target: 4 });
  const ownRow = comparisonTable(`Batches and drafts in ${precision}`, "one plain session");
  for (const each of ownRows) ownRow({ ...each, unit: "tokens/s" });
}
