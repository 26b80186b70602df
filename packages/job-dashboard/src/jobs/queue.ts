import type { Job } from "./job.js";
import type { ResourcePool } from "./resource-pool.js";

function compare(a: Job, b: Job): number {
  return (b.spec.policy.priority ?? 0) - (a.spec.policy.priority ?? 0) || a.sequence - b.sequence;
}

const laneOf = (job: Job) => JSON.stringify(job.spec.reserves);

/**
 * Waiting jobs, by priority and then age. One that does not fit yet has its share set aside, so
 * smaller jobs pass it only with what it does not need.
 *
 * Jobs with the same reservations wait in one lane, and only the front of each lane is looked at.
 */
export class JobQueue {
  readonly #lanes = new Map<string, Job[]>();
  readonly #pool: ResourcePool;
  #shortByFront: Map<Job | undefined, string[]> | undefined;

  constructor(pool: ResourcePool) {
    this.#pool = pool;
  }

  /** Call after a change of the queue or its pool. */
  forgetReasons(): void {
    this.#shortByFront = undefined;
  }

  add(job: Job): void {
    const lane = this.#lanes.get(laneOf(job)) ?? [];
    this.#lanes.set(laneOf(job), lane);
    lane.splice(lane.findLastIndex((other) => compare(other, job) < 0) + 1, 0, job);
  }

  remove(job: Job): void {
    const lane = this.#lanes.get(laneOf(job)) ?? [];
    const index = lane.indexOf(job);
    if (index >= 0) lane.splice(index, 1);
    if (lane.length === 0) this.#lanes.delete(laneOf(job));
  }

  /** The first job that may start now. */
  next(): Job | undefined {
    for (const [job, short] of this.#fronts()) if (short.length === 0) return job;
    return undefined;
  }

  /** The resources that hold up a job's lane. */
  waitsFor(job: Job): string[] {
    // A list asks this of every job, and each may have a lane of its own.
    this.#shortByFront ??= new Map(this.#fronts());
    return this.#shortByFront.get(this.#lanes.get(laneOf(job))?.[0]) ?? [];
  }

  *#fronts(): Generator<[job: Job, short: string[]]> {
    const promised = new Map<string, number>();
    for (const job of Array.from(this.#lanes.values(), (lane) => lane[0]).sort(compare)) {
      yield [job, this.#pool.shortOf(job.spec.reserves, promised)];
      for (const [name, amount] of Object.entries(job.spec.reserves)) {
        promised.set(name, (promised.get(name) ?? 0) + amount);
      }
    }
  }
}
