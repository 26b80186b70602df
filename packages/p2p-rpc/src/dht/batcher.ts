/** hivemind's own batch size for look-ups. */
const MAX_BATCH = 16;

interface Pending<Item, Result> {
  readonly item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Sends what is asked of one peer in one turn as few messages, so that many keys cost little more than one. */
export class Batcher<Item, Result> {
  readonly #send: (peerId: string, items: Item[]) => Promise<Result[]>;
  #pending = new Map<string, Pending<Item, Result>[]>();

  constructor(send: (peerId: string, items: Item[]) => Promise<Result[]>) {
    this.#send = send;
  }

  ask(peerId: string, item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#pending.size === 0) queueMicrotask(() => this.#flush());
      const queue = this.#pending.get(peerId);
      if (queue) queue.push({ item, resolve, reject });
      else this.#pending.set(peerId, [{ item, resolve, reject }]);
    });
  }

  #flush(): void {
    const pending = this.#pending;
    this.#pending = new Map();
    for (const [peerId, queue] of pending) void this.#sendInTurn(peerId, queue);
  }

  /** One batch at a time, so that a burst of keys does not make its own requests time out. */
  async #sendInTurn(peerId: string, queue: Pending<Item, Result>[]): Promise<void> {
    let size = MAX_BATCH;
    for (let start = 0; start < queue.length; ) {
      const batch = queue.slice(start, start + size);
      try {
        const items = batch.map(({ item }) => item);
        const results = await this.#send(peerId, items);
        for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
        start += size;
      } catch (error) {
        const tooLarge = (error as { code?: string }).code === "LIMIT_EXCEEDED";
        if (tooLarge && batch.length > 1) {
          size = 1;
          continue;
        }
        const failed = tooLarge ? batch : queue.slice(start);
        for (const { reject } of failed) reject(error);
        start += failed.length;
      }
    }
  }
}
