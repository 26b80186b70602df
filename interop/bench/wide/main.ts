import { readdirSync } from "node:fs";
import { join, parse } from "node:path";

/** Times each feature through each of its interfaces at three sizes. A case is a file of `areas`. */
export async function run(cases: readonly string[]): Promise<void> {
  const areas = readdirSync(join(import.meta.dirname, "areas")).map((file) => parse(file).name);
  for (const name of cases)
    if (!areas.includes(name)) throw new Error(`no area '${name}'; choose from ${areas.join(", ")}`);
  for (const name of cases.length > 0 ? cases : areas) await (await import(`./areas/${name}.js`)).run();
}
