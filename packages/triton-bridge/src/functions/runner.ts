import { setImmediate as nextTurn } from "node:timers/promises";
import { PollenError, toPollenError } from "@pollen-ml/core";
import type {
  BatchRunner,
  InferRequest,
  Outcome,
  PinnedRequest,
  StreamingRequest,
} from "@pollen-ml/model-runtime";
import type { Instance } from "./instance.js";

/** Generators spend most of their time waiting, so an instance runs many at once. */
const MAX_STREAMS_PER_INSTANCE = 256;
/** A generator that never waits would otherwise keep the event loop to itself. */
const YIELDS_PER_TURN = 16;
const STREAM_ENDED: Outcome = { outputs: {} };

interface Slot {
  readonly instance: Instance;
  /** With those that wait, which only the steps of sequences do. */
  calls: number;
  readonly waiting: (() => void)[];
}

/** Gives a scheduler's batches to the instances of a function. */
export class FunctionRunner implements BatchRunner {
  readonly #slots: readonly Slot[];
  readonly #decoupled: boolean;
  readonly #maxCalls: number;
  /** By sequence, the deaths of its instance before its first step. */
  readonly #deathsAtStart = new WeakMap<object, number | undefined>();
  #onIdle: (() => void) | undefined;

  constructor(instances: readonly Instance[], decoupled: boolean) {
    this.#slots = instances.map((instance) => ({ instance, calls: 0, waiting: [] }));
    this.#decoupled = decoupled;
    this.#maxCalls = decoupled ? MAX_STREAMS_PER_INSTANCE : 1;
  }

  get freeSlots(): number {
    let free = 0;
    for (const { calls } of this.#slots) if (calls < this.#maxCalls) free++;
    return free;
  }

  async run(requests: readonly PinnedRequest[]): Promise<readonly Outcome[]> {
    const pinned = requests[0].instance;
    const slot =
      pinned === undefined ? this.#slots.reduce((a, b) => (b.calls < a.calls ? b : a)) : this.#slots[pinned];
    if (++slot.calls > this.#maxCalls) await new Promise<void>((resolve) => slot.waiting.push(resolve));
    try {
      return await (pinned === undefined
        ? this.#call(slot.instance, requests)
        : this.#runSteps(slot.instance, requests));
    } catch (error) {
      // The function may have changed its own state, so these steps must not run again.
      if (pinned !== undefined) return requests.map(() => toPollenError(error));
      throw error;
    } finally {
      slot.calls--;
      slot.waiting.shift()?.();
      this.#onIdle?.();
    }
  }

  /** A generator may outlive its caller until its next `yield`. */
  async stop(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#onIdle = () => this.#slots.some(({ calls }) => calls > 0) || resolve();
      this.#onIdle();
    });
    await Promise.all(this.#slots.map(({ instance }) => instance.close()));
  }

  #call(instance: Instance, requests: readonly InferRequest[]): Promise<readonly Outcome[]> {
    return this.#decoupled ? stream(instance, requests) : instance.run(requests);
  }

  /** A worker that replaces another would answer its sequences as if their earlier steps had not been. */
  async #runSteps(instance: Instance, steps: readonly PinnedRequest[]): Promise<Outcome[]> {
    const intact = steps.filter(({ identity = {}, sequence }) => {
      if (sequence?.start) this.#deathsAtStart.set(identity, instance.deaths);
      return this.#deathsAtStart.get(identity) === instance.deaths;
    });
    const outcomes = intact.length > 0 ? await this.#call(instance, intact) : [];
    return steps.map(
      (step) =>
        outcomes[intact.indexOf(step)] ??
        new PollenError(
          "FAILED_PRECONDITION",
          `the worker of sequence ${step.sequence?.id} died; start it again`,
        ),
    );
  }
}

/** Never throws, since running a batch again would repeat its responses. */
async function stream(instance: Instance, given: readonly InferRequest[]): Promise<Outcome[]> {
  const requests = given as readonly StreamingRequest[];
  const ends = requests.map(() => STREAM_ENDED);
  const isOpen = ({ signal }: InferRequest, index: number) =>
    ends[index] === STREAM_ENDED && !signal?.aborted;
  let count = 0;
  try {
    for await (const outcomes of instance.stream(requests)) {
      for (const [index, outcome] of outcomes.entries()) {
        if (!outcome || !isOpen(requests[index], index)) continue;
        if (outcome instanceof Error) ends[index] = outcome;
        else await requests[index].emit(outcome);
      }
      if (++count % YIELDS_PER_TURN === 0) await nextTurn();
      if (!requests.some(isOpen)) break;
    }
    return ends;
  } catch (error) {
    return ends.map((end) => (end === STREAM_ENDED ? toPollenError(error) : end));
  }
}
