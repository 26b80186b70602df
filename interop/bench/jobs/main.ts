import { benchBesideRay } from "./beside-ray.js";
import { benchFlood } from "./flood.js";
import { benchHistory } from "./history.js";
import { benchPage } from "./page.js";

const CASES: Record<string, () => Promise<void>> = {
  ray: benchBesideRay,
  flood: benchFlood,
  history: benchHistory,
  page: benchPage,
};

export async function run(cases: string[]): Promise<void> {
  const known = Object.keys(CASES);
  const unknown = cases.find((name) => !known.includes(name));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${known.join(", ")}`);
  for (const name of cases.length > 0 ? cases : known) await CASES[name]();
}
