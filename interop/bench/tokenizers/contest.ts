import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { python } from "../../support/python.js";
import { median } from "../report.js";

const ENVIRONMENTS: Record<string, string> = {
  "hf-0.23": "tokenizers",
  "hf-1.0": "tokenizers-speed",
  gigatoken: "tokenizers-speed",
};
const RUNS = Number(process.env.RUNS ?? 3);
/** The warm-up text is repeated for this long, as one pass ends before V8 has compiled the loops. */
const WARM_SECONDS = 0.15;

export interface Result {
  readonly seconds: number;
  readonly megabytesPerSecond: number;
  /** A digest of the output, on which libraries must agree. */
  readonly check: number;
}

function runOnce(library: string, job: object) {
  const environment = ENVIRONMENTS[library];
  const script = join(import.meta.dirname, environment ? "contestant.py" : "contestant.mjs");
  const command = environment ? python(environment) : process.execPath;
  return JSON.parse(
    execFileSync(command, [script, JSON.stringify({ ...job, library, warmSeconds: WARM_SECONDS })], {
      encoding: "utf8",
    }),
  );
}

/** Runs a job with each library in turn, in fresh processes so that no text is seen twice, and takes medians. */
export function contest(libraries: readonly string[], job: object): Result[] {
  const rounds = Array.from({ length: RUNS }, () => libraries.map((library) => runOnce(library, job)));
  return libraries.map((_, index) => {
    const { bytes, check } = rounds[0][index];
    const seconds = median(rounds.map((round) => round[index].seconds));
    return { seconds, megabytesPerSecond: bytes / seconds / 1e6, check };
  });
}
