import { bidding, experts } from "./experts.js";
import { joining, relay } from "./nodes.js";
import { overload } from "./overload.js";
import { replicas } from "./replicas.js";
import { simulation } from "./simulation.js";
import { stopAll } from "./support.js";

const CASES: Record<string, () => Promise<void>> = {
  experts,
  bidding,
  relay,
  replicas,
  overload,
  joining,
  simulation,
};

export async function run(cases: string[]): Promise<void> {
  const unknown = cases.find((name) => !(name in CASES));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${Object.keys(CASES).join(", ")}`);
  for (const name of cases.length > 0 ? cases : Object.keys(CASES)) await CASES[name]().finally(stopAll);
}
