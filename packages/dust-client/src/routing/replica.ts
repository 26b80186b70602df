import type { Model } from "@pollen-ml/model-runtime";
import type { PeerHealth } from "./peer-health.js";

const SMOOTHING = 0.2;
/** What a peer last said of its other callers is believed for this long. */
const LOAD_LIFETIME_MS = 2000;
const FIRST_REST_MS = 100;
const LONGEST_REST_MS = 10_000;

/** One copy of a model, and what has been measured of it. */
export class Replica {
  readonly model: Model & { readonly othersLoad?: number };
  /** Absent for the copy on this node. */
  readonly health: PeerHealth | undefined;
  requests = 0;
  failures = 0;
  inFlight = 0;
  /** The rows in flight. */
  work = 0;
  latencyMs: number | undefined;
  /** Latency for each row that was ahead of a request or in it. Absent until the next answer measures it. */
  msPerRow: number | undefined;
  /** When it last went from idle to busy. */
  busySince = 0;
  /** A replica that refuses work answers fast, so it is left until last for a while. */
  restingUntil = 0;
  #restMs = FIRST_REST_MS;
  #answeredAt = 0;

  constructor(model: Model, health?: PeerHealth) {
    this.model = model;
    this.health = health;
  }

  get usable(): boolean {
    return this.health?.usable ?? true;
  }

  /** The rows that a request of `rows` would wait for, its own included. Others' are taken to be alike. */
  depth(rows: number, now: number): number {
    let others = 0;
    if (!this.health) others = Math.max(0, this.model.statistics.inFlight - this.inFlight);
    else if (now - this.#answeredAt < LOAD_LIFETIME_MS) others = this.model.othersLoad ?? 0;
    return this.work + (others + 1) * rows;
  }

  begin(rows: number, now: number): void {
    if (this.inFlight++ === 0) this.busySince = now;
    this.work += rows;
  }

  end(rows: number): void {
    this.inFlight--;
    this.work -= rows;
  }

  answered(latencyMs: number, depth: number, now: number): void {
    this.requests++;
    this.#answeredAt = now;
    this.#restMs = FIRST_REST_MS;
    this.latencyMs = smooth(this.latencyMs, latencyMs);
    this.msPerRow = smooth(this.msPerRow, latencyMs / depth);
  }

  refused(now: number): void {
    if (now < this.restingUntil) return;
    this.restingUntil = now + this.#restMs;
    this.#restMs = Math.min(2 * this.#restMs, LONGEST_REST_MS);
  }
}

function smooth(average: number | undefined, sample: number): number {
  return average === undefined ? sample : average + SMOOTHING * (sample - average);
}
