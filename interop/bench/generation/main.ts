import { stopAll } from "../swarm/support.js";
import { PRECISIONS } from "./contenders.js";
import { besideLlamaCpp } from "./one-node.js";
import { perplexity } from "./perplexity.js";
import { delay, memory, split } from "./swarm.js";

const CASES: Record<string, () => Promise<void>> = {
  ...Object.fromEntries(PRECISIONS.map((precision) => [precision, () => besideLlamaCpp(precision)])),
  split,
  delay,
  memory,
  perplexity,
};

export async function run(cases: string[]): Promise<void> {
  for (const name of cases.length > 0 ? cases : Object.keys(CASES)) {
    if (!CASES[name]) throw new Error(`no case '${name}'; choose from ${Object.keys(CASES).join(", ")}`);
    await CASES[name]().finally(stopAll);
  }
}
