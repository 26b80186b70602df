import { checkLimit, invalidArgument, PollenError } from "@pollen-ml/core";
import { bytesPerToken, type CacheShape, MAX_PART_BYTES, Slab, type Tenant } from "./slab.js";

export interface CacheUsage {
  readonly sessions: number;
  readonly bytes: number;
  readonly maxBytes: number;
}

/** A step's claim on the cache: it keeps the first `position` tokens of a session, and adds `tokens`. */
export interface Claim {
  readonly session: string;
  readonly position: number;
  readonly tokens: number;
}

/** Where a batch's sessions are. Rows between theirs ride along, and have room for a token that is thrown away. */
export interface Placement {
  readonly slab: Slab;
  readonly rows: readonly number[];
}

interface Session extends Tenant {
  readonly id: string;
  usedAt: number;
  /** Rises with each batch of its slab that it misses, and falls with each that it is in. */
  absence: number;
}

/** Marks the refusal that is worth waiting out, also when it comes from a peer. */
export const CACHE_FULL = "the attention cache is full";
const MAX_SESSIONS = 256;
/** Each growth moves the rows. */
const CAPACITY_STEP = 64;
const MAX_SPARE_CAPACITY = 256;
const MAX_ABSENCE = 6;
/** A session that has stepped more recently than this is in mid-answer, and is not dropped for another. */
const EVICTABLE_AFTER_MS = 2000;

/** The keys and values of a span's sessions, within a budget. */
export class AttentionCache {
  readonly #shape: CacheShape;
  readonly #maxBytes: number;
  readonly #maxPartBytes: number;
  /** The least recently used comes first. */
  readonly #sessions = new Map<string, Session>();

  constructor(shape: CacheShape, maxBytes: number) {
    this.#shape = shape;
    this.#maxPartBytes = Math.min(MAX_PART_BYTES, Math.ceil(maxBytes / shape.parts));
    this.#maxBytes = Math.min(maxBytes, this.#maxPartBytes * shape.parts);
  }

  get usage(): CacheUsage {
    let tokenSlots = 0;
    for (const { slab } of this.#sessions.values()) tokenSlots += slab?.capacity ?? 0;
    const bytes = tokenSlots * bytesPerToken(this.#shape);
    return { sessions: this.#sessions.size, bytes, maxBytes: this.#maxBytes };
  }

  /** Brings the sessions of a batch into one slab, with room for their steps. */
  place(claims: readonly Claim[]): Placement {
    if (new Set(claims.map(({ session }) => session)).size < claims.length)
      throw invalidArgument("a sequence takes one step at a time");
    const needed = Math.max(...claims.map(({ position, tokens }) => position + tokens));
    const limit = { name: "--cache-memory", max: this.#maxBytes, unit: "bytes of attention cache" };
    checkLimit(
      `a sequence of ${needed} tokens`,
      this.#capacityFor(needed) * bytesPerToken(this.#shape),
      limit,
    );
    const sessions = claims.map((claim) => this.#rewind(claim));
    const slab = this.#gather(sessions, needed);
    for (const session of sessions) {
      session.usedAt = performance.now();
      this.#sessions.delete(session.id);
      this.#sessions.set(session.id, session);
    }
    return { slab, rows: sessions.map((session) => slab.tenants.indexOf(session)) };
  }

  close(id: string): void {
    const session = this.#sessions.get(id);
    session?.slab?.remove(session);
    this.#sessions.delete(id);
  }

  closeIdle(idleMs: number): void {
    const before = performance.now() - idleMs;
    for (const { id, usedAt } of this.#sessions.values()) if (usedAt <= before) this.close(id);
  }

  #rewind({ session: id, position }: Claim): Session {
    const session = this.#sessions.get(id) ?? { id, slab: undefined, length: 0, usedAt: 0, absence: 0 };
    if (position > session.length) {
      const cached = `${session.length} tokens of the sequence are cached`;
      throw new PollenError("NOT_FOUND", `${cached}, so it cannot go on from position ${position}`);
    }
    session.length = position;
    return session;
  }

  #capacityFor(tokens: number): number {
    return Math.min(Math.ceil(tokens / CAPACITY_STEP) * CAPACITY_STEP, this.#shape.contextLength);
  }

  #gather(sessions: readonly Session[], needed: number): Slab {
    const home = this.#homeOf(sessions, needed);
    if (home && sessions.length > 1) this.#dismissAbsent(home, sessions);
    const slab = home ?? new Slab(this.#shape, this.#maxPartBytes);
    const newcomers = sessions.filter((session) => session.slab !== slab);
    const fitting = this.#capacityFor(Math.max(needed, ...slab.tenants.map(({ length }) => length + 1)));
    const suits = fitting <= slab.capacity && slab.capacity - fitting <= MAX_SPARE_CAPACITY;
    if (suits && newcomers.length === 0) return slab;

    const capacity = suits ? slab.capacity : fitting;
    const vacated = newcomers.reduce((sum, session) => sum + (session.slab?.capacity ?? 0), 0);
    this.#makeRoom(
      sessions,
      () => (slab.tenants.length + newcomers.length) * capacity - slab.tokenSlots - vacated,
    );
    if (!suits) slab.setCapacity(capacity);
    for (const session of newcomers) slab.admit(session);
    return slab;
  }

  /** The slab that has most of the sessions. One that steps alone leaves its slab rather than widen every row. */
  #homeOf(sessions: readonly Session[], needed: number): Slab | undefined {
    const share = (slab: Slab | undefined) =>
      slab ? sessions.filter((each) => each.slab === slab).length : 0;
    const home = sessions.map(({ slab }) => slab).reduce((a, b) => (a !== b && share(b) > share(a) ? b : a));
    const outgrows = home && sessions.length === 1 && home.tenants.length > 1 && needed > home.capacity;
    return outgrows ? undefined : home;
  }

  /** A row that rides along costs each step a little, and moving it out costs a copy. */
  #dismissAbsent(slab: Slab, present: readonly Session[]): void {
    for (const tenant of slab.tenants.slice() as Session[]) {
      tenant.absence = present.includes(tenant) ? Math.max(0, tenant.absence - 1) : tenant.absence + 2;
      if (tenant.absence < MAX_ABSENCE) continue;
      const own = new Slab(this.#shape, this.#maxPartBytes);
      own.setCapacity(this.#capacityFor(tenant.length));
      own.admit(tenant);
      tenant.absence = 0;
    }
  }

  /** Drops idle sessions until the batch fits. Their callers can rebuild them. */
  #makeRoom(sessions: readonly Session[], addedSlots: () => number): void {
    const opened = sessions.filter(({ id }) => !this.#sessions.has(id)).length;
    const shortage = () => {
      if (this.#sessions.size + opened > MAX_SESSIONS) return `${MAX_SESSIONS} sessions (MAX_SESSIONS)`;
      const bytes = this.usage.bytes + addedSlots() * bytesPerToken(this.#shape);
      return bytes > this.#maxBytes ? `${this.#maxBytes} bytes (--cache-memory)` : undefined;
    };
    const idleSince = performance.now() - EVICTABLE_AFTER_MS;
    for (const session of this.#sessions.values()) {
      if (!shortage() || session.usedAt > idleSince) break;
      if (!sessions.includes(session)) this.close(session.id);
    }
    const limit = shortage();
    if (limit) throw new PollenError("UNAVAILABLE", `${CACHE_FULL} at ${limit}`);
  }
}
