import { type Command, InvalidArgumentError } from "commander";
import { port, wholeNumber } from "../cli/options.js";

export const DEFAULT_DASHBOARD_PORT = 8265;

function withUnits(units: Record<string, number>, expected: string): (text: string) => number {
  const factors = new Map(Object.entries(units));
  return (text) => {
    const [, digits, unit] = /^(\d+\.?\d*|\.\d+) ?([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
    const factor = factors.get(unit);
    if (factor === undefined) throw new InvalidArgumentError(`Expected ${expected}.`);
    return Number(digits) * factor;
  };
}

export const decimal = withUnits({ "": 1 }, "a number such as 2 or 0.5");

/** In seconds. */
export const duration = withUnits(
  { "": 1, s: 1, m: 60, min: 60, h: 3600, d: 86_400 },
  "a time such as 30s, 10m or 2h",
);

const sizeUnits = ["k", "m", "g", "t"].flatMap((prefix, index) => [
  ...[prefix, `${prefix}b`].map((unit) => [unit, 1000 ** (index + 1)]),
  ...[`${prefix}i`, `${prefix}ib`].map((unit) => [unit, 1024 ** (index + 1)]),
]);
const size = withUnits({ "": 1, b: 1, ...Object.fromEntries(sizeUnits) }, "a size such as 500MB or 4GiB");

export const byteSize = (text: string): number => Math.round(size(text));

/** The parser of a repeatable NAME=VALUE option. */
export function assignments<Value>(parseValue: (text: string) => Value) {
  return (text: string, earlier: Record<string, Value> = {}): Record<string, Value> => {
    const entries = text.indexOf("=") > 0 ? text.split(/=(.*)/s) : undefined;
    if (!entries) throw new InvalidArgumentError("Expected NAME=VALUE.");
    return { ...earlier, [entries[0]]: parseValue(entries[1]) };
  };
}

function resourceList(text: string): Record<string, number> {
  return Object.assign({}, ...text.split(",").map((item) => assignments(decimal)(item.trim())));
}

export interface DashboardFlags {
  readonly dashboardHost: string;
  readonly dashboardPort?: number;
  readonly rayAddress?: string;
  readonly jobCpus?: number;
  readonly jobMemory?: number;
  readonly jobResources?: Record<string, number>;
  readonly maxRunningJobs?: number;
  readonly maxJobLog?: number;
  readonly keepJobs?: number;
  readonly keepJobDays?: number;
  readonly jobWebhook?: string;
  readonly allowJobWebhooks?: boolean;
}

/** The options of `pollen serve` that are about jobs. */
export function withDashboardFlags(serve: Command): Command {
  return serve
    .option("--dashboard-host <address>", "where the jobs API and its page listen", "127.0.0.1")
    .option(
      "--dashboard-port <port>",
      `their port (default: ${DEFAULT_DASHBOARD_PORT}, or the next free one)`,
      port,
    )
    .option(
      "--ray-address <url>",
      "run jobs on a Ray cluster: its dashboard's URL, or auto for one on this machine",
    )
    .option("--job-cpus <count>", "the CPUs that jobs may reserve (default: all)", decimal)
    .option("--job-memory <size>", "the memory that jobs may reserve (default: all)", byteSize)
    .option(
      "--job-resources <list>",
      "custom resources that jobs may reserve, such as licence=2,camera=1",
      resourceList,
    )
    .option(
      "--max-running-jobs <count>",
      "jobs that run at once (default: 4 per CPU, at least 32)",
      wholeNumber(1),
    )
    .option("--max-job-log <size>", "the most that is kept of one job's log (default: 256MiB)", byteSize)
    .option(
      "--keep-jobs <count>",
      "delete the oldest finished jobs past this many (default: keep all)",
      wholeNumber(1),
    )
    .option(
      "--keep-job-days <days>",
      "delete jobs this long after their end (default: never)",
      wholeNumber(1),
    )
    .option("--job-webhook <url>", "gets a POST whenever a job ends")
    .option("--allow-job-webhooks", "let a job name a webhook of its own");
}
