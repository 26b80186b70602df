import { readdirSync, readFileSync } from "node:fs";

export interface Footprint {
  readonly mebibytes: number;
  readonly descriptors: number;
  readonly threads: number;
}

export function footprintOf(pid: number): Footprint {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const field = (name: string) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
  return {
    mebibytes: Math.round(field("VmRSS") / 1024),
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
    threads: field("Threads"),
  };
}

/** The median of each measure in each quarter of a process's life. */
export function byQuarter(samples: readonly Footprint[]): Record<keyof Footprint, number[]> {
  const medians = (measure: keyof Footprint) =>
    [0, 1, 2, 3].map((quarter) => {
      const part = samples.slice((samples.length * quarter) / 4, (samples.length * (quarter + 1)) / 4);
      return part.map((sample) => sample[measure]).sort((a, b) => a - b)[part.length >> 1];
    });
  return {
    mebibytes: medians("mebibytes"),
    descriptors: medians("descriptors"),
    threads: medians("threads"),
  };
}
