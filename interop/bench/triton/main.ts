import { ADD_SUB_CASES, benchAddSub } from "./add-sub.js";
import { benchMemory, benchStartUp } from "./footprint.js";
import { benchMiniLm, MINILM_CASES } from "./minilm.js";

export async function run(cases: string[]): Promise<void> {
  const known = [...Object.keys(ADD_SUB_CASES), ...Object.keys(MINILM_CASES), "start", "memory"];
  const unknown = cases.find((name) => !known.includes(name));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${known.join(", ")}`);
  const isChosen = (name: string) => cases.length === 0 || cases.includes(name);
  const chosen = <T extends object>(group: T) => Object.keys(group).filter(isChosen) as (keyof T)[];

  if (chosen(ADD_SUB_CASES).length > 0) await benchAddSub(chosen(ADD_SUB_CASES));
  if (chosen(MINILM_CASES).length > 0) await benchMiniLm(chosen(MINILM_CASES));
  if (isChosen("start")) await benchStartUp();
  if (isChosen("memory")) await benchMemory();
}
