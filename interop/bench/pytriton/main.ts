import { benchEnsembles } from "./ensemble.js";
import { benchFunctions } from "./functions.js";

const CASES = { ensembles: benchEnsembles, functions: benchFunctions };

export async function run(cases: string[]): Promise<void> {
  const unknown = cases.find((name) => !Object.hasOwn(CASES, name));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${Object.keys(CASES).join(", ")}`);
  for (const [name, bench] of Object.entries(CASES))
    if (cases.length === 0 || cases.includes(name)) await bench();
}
