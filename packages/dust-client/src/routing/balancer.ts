import type { Replica } from "./replica.js";

/** A local queue that clears sooner than this is cheaper than the network. */
const SPILL_AFTER_MS = 5;
/** A replica that is passed over is measured again after this many picks, and less often each time. */
const FIRST_TRIAL_GAP = 16;
const LONGEST_TRIAL_GAP = 1024;

interface Trial {
  lastPick: number;
  gap: number;
}

/** Picks the replica that should answer soonest, by its measured speed and the work ahead. */
export class Balancer {
  replicas: readonly Replica[] = [];
  readonly #trials = new WeakMap<Replica, Trial>();
  /** Where ties are broken, so that callers who know nothing yet do not all pick the same replica. */
  readonly #offset = Math.floor(Math.random() * 2 ** 20);
  #picks = 0;

  get local(): Replica | undefined {
    return this.replicas[0]?.health ? undefined : this.replicas[0];
  }

  /** The local copy, if there is one, must be the first of `replicas`. */
  pick(rows: number, excluded: ReadonlySet<Replica> | undefined, now: number): Replica | undefined {
    const { local, replicas } = this;
    if (local && !excluded?.has(local) && local.restingUntil <= now) {
      const waitMs = (local.msPerRow ?? Infinity) * local.depth(rows, now);
      if (local.model.statistics.queued === 0 || waitMs < SPILL_AFTER_MS) return local;
    }

    let fastest = Infinity;
    for (const { msPerRow = Infinity } of replicas) fastest = Math.min(fastest, msPerRow);
    let best: Replica | undefined;
    let bestMs = Infinity;
    this.#picks++;
    for (let step = 0; step < replicas.length; step++) {
      const replica = replicas[(step + this.#offset) % replicas.length];
      if (!replica.usable || excluded?.has(replica)) continue;
      const resting = replica.restingUntil > now;
      if (!resting && this.#beginsTrial(replica, fastest)) return replica;
      const ms = resting ? Number.MAX_VALUE : expectedMs(replica, rows, fastest, now);
      if (ms < bestMs) [best, bestMs] = [replica, ms];
    }
    if (best) this.#trialOf(best).lastPick = this.#picks;
    return best;
  }

  #trialOf(replica: Replica): Trial {
    const trial = this.#trials.get(replica) ?? { lastPick: this.#picks, gap: FIRST_TRIAL_GAP };
    this.#trials.set(replica, trial);
    return trial;
  }

  #beginsTrial(replica: Replica, fastest: number): boolean {
    if (replica.inFlight > 0) return false;
    const trial = this.#trialOf(replica);
    const isSlow = (replica.msPerRow ?? 0) > 2 * fastest;
    // Among many replicas, trials must stay a small part of the traffic.
    const gap = Math.max(isSlow ? trial.gap : FIRST_TRIAL_GAP, 4 * this.replicas.length);
    if (this.#picks - trial.lastPick < gap) return false;
    trial.lastPick = this.#picks;
    trial.gap = isSlow ? Math.min(8 * gap, LONGEST_TRIAL_GAP) : FIRST_TRIAL_GAP;
    if (isSlow) replica.msPerRow = undefined;
    return true;
  }
}

/** An unmeasured replica is taken to be as fast as any, until its first request has been out for longer. */
function expectedMs(replica: Replica, rows: number, fastest: number, now: number): number {
  const waitedMs = replica.inFlight > 0 ? now - replica.busySince : 0;
  const guess = fastest === Infinity ? 1 : Math.max(fastest, waitedMs / rows);
  return (replica.msPerRow ?? guess) * replica.depth(rows, now);
}
