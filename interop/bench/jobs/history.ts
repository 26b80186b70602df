import assert from "node:assert";
import { join } from "node:path";
import type { JobQuery } from "@pollen-ml/job-dashboard/client";
import { raySandbox, startNode } from "../../support/ray.js";
import { comparisonTable, median } from "../report.js";
import { storeJobs } from "./stored-jobs.js";

const SIZES = [100_000, 1000];
const PAGE = 25;
const REQUESTS = 100;
const RESTARTS = 3;

const finishedJob = (index: number) =>
  ({
    entrypoint: `python ${index % 2 ? "train" : "evaluate"}.py --seed ${index} --lr 0.${index % 97}`,
    metadata: { team: `team${index % 7}` },
    status: index % 10 === 0 ? "FAILED" : "SUCCEEDED",
  }) as const;

function queries(oldest: string): [name: string, query: JobQuery, found: number][] {
  return [
    ["the first page", {}, PAGE],
    ["one of the last pages", { before: 100 }, PAGE],
    ["a page of failed jobs", { status: "FAILED" }, PAGE],
    ["a search for common words", { search: "train team3" }, PAGE],
    ["a search for the oldest job's id", { search: oldest }, 1],
    ["a search that finds nothing", { search: "pretrain" }, 0],
    ["the same, with two characters", { search: "~q" }, 0],
    ["the same, with common words that never meet", { search: "train.py evaluate.py" }, 0],
  ];
}

export async function benchHistory(): Promise<void> {
  const sandbox = raySandbox();
  const results: Map<string, number>[] = [];
  try {
    for (const size of SIZES) {
      const dataDir = join(sandbox.folder, `${size}`);
      const [oldest] = storeJobs(dataDir, size, finishedJob);
      const starts: number[] = [];
      const times = new Map<string, number>();
      for (let restart = 1; restart <= RESTARTS; restart++) {
        const { client, startMs, stop } = await startNode(sandbox, dataDir);
        starts.push(startMs);
        // The first pass warms up both sides.
        for (const [name, query, found] of restart === RESTARTS
          ? [...queries(oldest), ...queries(oldest)]
          : []) {
          const each: number[] = [];
          for (let request = 0; request < REQUESTS; request++) {
            const started = performance.now();
            assert.equal((await client.listJobs({ ...query, limit: PAGE })).length, found, name);
            each.push(performance.now() - started);
          }
          times.set(name, median(each));
        }
        await stop();
      }
      results.push(times.set("a restart, to the first answer", median(starts)));
    }
  } finally {
    sandbox.remove();
  }
  const print = comparisonTable("With 100,000 finished jobs", "with 1,000");
  for (const [name, ours] of results[0]) {
    print({ name, unit: "ms", ours, peer: results[1].get(name) as number, target: 0.5, lowerIsBetter: true });
  }
}
