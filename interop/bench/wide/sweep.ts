import { readFileSync, writeFileSync } from "node:fs";
import { formatFigure, median } from "../report.js";

/** Makes the input for a size, untimed, and returns the call to time. The call checks its answer. */
export type Prepare = (size: number) => Timed | Promise<Timed>;
type Timed = () => unknown;

export interface Sweep {
  readonly feature: string;
  readonly via: "library" | "HTTP" | "gRPC" | "p2p" | "CLI";
  /** What a size counts, such as "texts". */
  readonly unit: string;
  /** A small size and the usual one. Ten times the usual size is timed too. */
  readonly sizes: readonly [small: number, usual: number];
  readonly prepare: Prepare;
  /** The least that the same job can cost, or its cost in a peer. Timed at the largest size. */
  readonly beside?: { readonly name: string; readonly prepare: Prepare };
  /** The process whose peak memory is read, when one outlives the call. */
  readonly pid?: number;
}

const MIN_TIMING_MS = 150;
const MIN_CALLS = 3;
/** A call this slow is timed once, since warming up changes little of it. */
const SLOW_CALL_MS = 700;

/** Starts a Markdown table and returns the function that times one feature and prints its row. */
export function sweepTable(title: string): (sweep: Sweep) => Promise<void> {
  const columns = "feature | via | sizes | ms at each | growth | more MB at 10× | beside | its ms | ratio";
  console.log(`\n### ${title}\n\n| ${columns} |\n|${"-|".repeat(9)}`);
  return async ({ feature, via, unit, sizes: [small, usual], prepare, beside, pid }) => {
    const large = usual * 10;
    const times = [await time(await prepare(small)), await time(await prepare(usual))];
    const largeCall = await prepare(large);
    const peakGrowth = pid === undefined ? undefined : watchPeak(pid);
    times.push(await time(largeCall));
    const memory = peakGrowth?.() ?? "";
    const besideMs = beside && (await time(await beside.prepare(large)));
    const cells = [
      feature,
      via,
      `${[small, usual, large].map(formatFigure).join(" / ")} ${unit}`,
      times.map(formatFigure).join(" / "),
      (times[2] / times[1]).toFixed(1),
      memory,
      beside?.name ?? "",
      ...(besideMs ? [formatFigure(besideMs), (besideMs / times[2]).toFixed(2)] : ["", ""]),
    ];
    console.log(`| ${cells.join(" | ")} |`);
  };
}

/** The median milliseconds of a call. */
async function time(call: Timed): Promise<number> {
  const once = async (): Promise<number> => {
    const start = performance.now();
    await call();
    return performance.now() - start;
  };
  const first = await once();
  if (first > SLOW_CALL_MS) return first;
  const times: number[] = [];
  const end = performance.now() + MIN_TIMING_MS;
  while (times.length < MIN_CALLS || performance.now() < end) times.push(await once());
  return median(times);
}

/** Returns a function that gives how far the process's resident memory has since peaked above now, in MB. */
function watchPeak(pid: number): () => number {
  const peakKilobytes = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  // Linux resets the peak to the current size.
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const before = peakKilobytes();
  return () => Math.round((peakKilobytes() - before) / 1000);
}
