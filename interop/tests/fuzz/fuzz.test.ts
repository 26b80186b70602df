import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Service } from "../../support/processes.js";

const SEED = process.env.SEED ?? "1";
/** FUZZ_SCALE=20 runs twenty times as many inputs. */
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const TIME_LIMIT_MS = 200_000 * SCALE;
/** The first bounds buffers and threads' stacks too, which V8's own limit does not see. */
const MEMORY_CAP = [`--data=${1.5 * 2 ** 30}`, "env", "NODE_OPTIONS=--max-old-space-size=512"];

test.each([
  ["tensors", 4000],
  ["triton", 3000],
  ["tokenizers", 200],
  ["swarm", 3000],
  ["frames", 200],
  ["node", 300],
])(
  "mutated inputs get a result or a coded error: %s",
  async (file, runs) => {
    const folder = mkdtempSync(join(tmpdir(), "pollen-fuzz-"));
    const lastInput = join(folder, "last-input");
    const script = [process.execPath, "--import", "tsx", join(import.meta.dirname, "child.ts")];
    const child = new Service(
      "prlimit",
      [...MEMORY_CAP, ...script, `${file}.ts`, SEED, `${runs * SCALE}`, lastInput],
      {
        env: { ...process.env, FUZZ_FOLDER: folder },
      },
    );
    const timer = setTimeout(() => child.stop(), TIME_LIMIT_MS);
    onTestFinished(() => {
      clearTimeout(timer);
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    });

    const [code] = await once(child.process, "close");
    const [input] = readFileSync(lastInput, "utf8").split("\n");
    expect(code, `crashed or hung on ${input}\n${child.output.slice(-3000)}`).toBe(0);
    const reports = JSON.parse(child.output.split("\n").at(-1));
    expect(reports.flatMap(({ faults }) => faults).join("\n\n")).toBe("");
    // Else the mutations, or a target's way of seeing errors, would be idle.
    expect(reports.filter(({ refused }) => refused === 0)).toEqual([]);
  },
  TIME_LIMIT_MS + 60_000,
);
