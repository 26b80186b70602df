// Usage: child.ts FILE_IN_TARGETS SEED RUNS LAST_INPUT_FILE. Prints a report as its last line.
import { openSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { PollenError } from "@pollen-ml/core";
import { Random } from "../../support/random.js";
import type { Target, Targets } from "./target.js";

const MAX_CPU_SECONDS = 10;
/** The engine's own errors: a code that is put on one of these afterwards does not make it an answer. */
const OUT_OF_MEMORY = /allocation failed|out of memory/i;
const SLIP = /is not (a function|iterable)|Cannot (read|set|convert|destructure)|call stack|Invalid .*length/;

const [file, seed, runs, lastInputPath] = process.argv.slice(2);
const lastInput = openSync(lastInputPath, "w");

function isAnswer(error: unknown): boolean {
  if (!(error instanceof PollenError) || OUT_OF_MEMORY.test(`${error.message} ${error.cause}`)) return false;
  return error.code !== "INTERNAL" || !SLIP.test(error.message);
}

async function fuzz(name: string, { samples, mutate, parse }: Target) {
  for (const sample of samples) await parse(Buffer.from(sample));
  const random = new Random(Number(seed));
  const faults = new Map<string, string>();
  let refused = 0;
  for (let run = 0; run < Number(runs); run++) {
    let input: Buffer = Buffer.from(random.pick(samples));
    for (let edits = random.pick([1, 1, 2, 4]); edits > 0; edits--) input = mutate(input, random);
    // If this process dies or hangs, the first line of the file says on what.
    const label = `${name}, run ${run}: ${JSON.stringify(input.toString("latin1", 0, 4000))}`;
    writeSync(lastInput, `${label}\n`, 0);
    const began = process.cpuUsage();
    try {
      await parse(input);
    } catch (error) {
      if (isAnswer(error)) refused++;
      else faults.set(String(error).replace(/\d+/g, ""), `${inspect(error).slice(0, 600)}\n${label}`);
    }
    if (process.cpuUsage(began).user > MAX_CPU_SECONDS * 1e6) faults.set("slow", `too slow: ${label}`);
  }
  return { name, refused, faults: [...faults.values()] };
}

const { targets }: { targets: Targets } = await import(`./targets/${file}`);
const reports = [];
for (const [name, target] of Object.entries(targets)) reports.push(await fuzz(name, target));
process.stdout.write(`\n${JSON.stringify(reports)}`, () => process.exit());
