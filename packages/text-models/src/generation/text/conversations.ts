import type { Session } from "./session.js";

interface Waiting {
  readonly owner: string;
  readonly promptLength: number;
  readonly timer: NodeJS.Timeout;
}

const MAX_KEPT_CONVERSATIONS = 32;
const KEEP_MS = 300_000;

/** Sessions whose answer is complete, kept for a while in case their conversation has another turn. */
export class Conversations {
  /** The oldest comes first. */
  readonly #waiting = new Map<Session, Waiting>();

  keep(session: Session, owner: string, promptLength: number): void {
    const timer = setTimeout(() => void this.#drop(session), KEEP_MS).unref();
    this.#waiting.set(session, { owner, promptLength, timer });
    const [oldest] = this.#waiting.keys();
    if (this.#waiting.size > MAX_KEPT_CONVERSATIONS) void this.#drop(oldest);
  }

  /** The owner's session that has most of the prompt, unless taking it would lose more than it gains. */
  resume(owner: string, prompt: readonly number[]): Session | undefined {
    let best: Session | undefined;
    let mostReused = 0;
    for (const [session, waiting] of this.#waiting) {
      const reused = waiting.owner === owner ? session.reusable(prompt) : 0;
      const continues = reused >= waiting.promptLength - 1 || 2 * reused >= session.length;
      if (continues && reused > mostReused) [best, mostReused] = [session, reused];
    }
    if (best) this.#forget(best);
    return best;
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.#waiting.keys()].map((session) => this.#drop(session)));
  }

  #forget(session: Session): void {
    clearTimeout(this.#waiting.get(session)?.timer);
    this.#waiting.delete(session);
  }

  #drop(session: Session): Promise<void> {
    this.#forget(session);
    return session.close();
  }
}
