import type { Job } from "./job.js";
import type { ResourcePool } from "./resource-pool.js";

export function byTurn(a: Job, b: Job): number {
  return (b.spec.policy.priority ?? 0) - (a.spec.policy.priority ?? 0) || a.sequence - b.sequence;
}

const laneOf = (job: Job) => JSON.stringify(Object.keys(job.spec.reserves).sort());

function placeIn(lane: readonly Job[], job: Job): number {
  let [low, high] = [0, lane.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (byTurn(lane[middle], job) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Waiting jobs, by priority and then age. One that does not fit yet has its share set aside, so
 * smaller jobs pass it only with what it does not need.
 *
 * None can pass a job that is short of a resource which it needs too. So jobs that reserve the same
 * resources wait in one lane, and only the front of each lane is looked at.
 */
export class JobQueue {
  readonly #lanes = new Map<string, Job[]>();
  readonly #pool: ResourcePool;

  constructor(pool: ResourcePool) {
    this.#pool = pool;
  }

  add(job: Job): void {
    const lane = this.#lanes.get(laneOf(job)) ?? [];
    this.#lanes.set(laneOf(job), lane);
    lane.splice(placeIn(lane, job), 0, job);
  }

  remove(job: Job): void {
    const lane = this.#lanes.get(laneOf(job)) ?? [];
    const index = placeIn(lane, job);
    if (lane[index] === job) lane.splice(index, 1);
    if (lane.length === 0) this.#lanes.delete(laneOf(job));
  }

  /** The first job that may start now. */
  next(): Job | undefined {
    for (const [job, short] of this.#fronts()) if (short.length === 0) return job;
    return undefined;
  }

  /** The resources that hold up a job's lane. */
  waitsFor(job: Job): string[] {
    const front = this.#lanes.get(laneOf(job))?.[0];
    for (const [other, short] of this.#fronts()) if (other === front) return short;
    return [];
  }

  *#fronts(): Generator<[job: Job, short: string[]]> {
    const promised = new Map<string, number>();
    for (const job of Array.from(this.#lanes.values(), (lane) => lane[0]).sort(byTurn)) {
      yield [job, this.#pool.shortOf(job.spec.reserves, promised)];
      for (const [name, amount] of Object.entries(job.spec.reserves)) {
        promised.set(name, (promised.get(name) ?? 0) + amount);
      }
    }
  }
}
