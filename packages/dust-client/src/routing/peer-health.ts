import { PollenError } from "@pollen-ml/core";

/** A call whose peer is being watched. */
export interface Watched {
  /** Whether the call could go elsewhere. If not, it stays for longer. */
  canMove(): boolean;
  abandon(error: PollenError): void;
}

/** Silence is counted in ticks, so that a stall of this process is not taken for one of the peer. */
const TICK_MS = 250;
const PING_AFTER_TICKS = 2;
const SUSPECT_AFTER_TICKS = 8;
const GIVE_UP_AFTER_TICKS = 48;
const FIRST_BAN_MS = 1000;
const LONGEST_BAN_MS = 30_000;

/** Whether one peer can be called. A slow answer is told from a frozen peer by pinging. */
export class PeerHealth {
  readonly peerId: string;
  banned = false;
  readonly #ping: () => Promise<unknown>;
  readonly #watched = new Set<Watched>();
  #banMs = FIRST_BAN_MS;
  #bannedUntil = 0;
  #silentTicks = 0;
  #timer: NodeJS.Timeout | undefined;
  #probing: Promise<boolean> | undefined;

  /** `ping` rejects if the peer does not answer in good time. */
  constructor(peerId: string, ping: () => Promise<unknown>) {
    this.peerId = peerId;
    this.#ping = ping;
  }

  /** When a ban expires, a ping goes first, so that no request is spent on a peer that is still gone. */
  get usable(): boolean {
    if (this.banned && performance.now() >= this.#bannedUntil) void this.probe();
    return !this.banned;
  }

  /** Each ban is twice as long as the last, until a call succeeds. */
  ban(): void {
    if (!this.banned) this.#extendBan();
  }

  /** Lifts any ban if the peer answers. */
  probe(): Promise<boolean> {
    this.#probing ??= this.#ping()
      .then(
        () => {
          this.heard();
          this.banned = false;
          return true;
        },
        () => {
          if (this.banned && performance.now() >= this.#bannedUntil) this.#extendBan();
          return false;
        },
      )
      .finally(() => {
        this.#probing = undefined;
      });
    return this.#probing;
  }

  heard(): void {
    this.#silentTicks = 0;
  }

  succeeded(): void {
    this.heard();
    this.#banMs = FIRST_BAN_MS;
  }

  watch(call: Watched): void {
    this.#watched.add(call);
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS).unref();
  }

  unwatch(call: Watched): void {
    this.#watched.delete(call);
  }

  #extendBan(): void {
    this.banned = true;
    this.#bannedUntil = performance.now() + this.#banMs;
    this.#banMs = Math.min(2 * this.#banMs, LONGEST_BAN_MS);
  }

  #tick(): void {
    if (this.#watched.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      this.#silentTicks = 0;
      return;
    }
    const ticks = ++this.#silentTicks;
    if (ticks >= PING_AFTER_TICKS) void this.probe();
    if (ticks < SUSPECT_AFTER_TICKS) return;
    this.ban();
    const silence = `peer ${this.peerId} has not answered for ${(ticks * TICK_MS) / 1000} s`;
    for (const call of this.#watched) {
      if (ticks >= GIVE_UP_AFTER_TICKS || call.canMove())
        call.abandon(new PollenError("UNAVAILABLE", silence));
    }
  }
}
