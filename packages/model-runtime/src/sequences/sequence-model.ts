import { invalidArgument, MAX_TIMER_MS, PollenError, toPollenError } from "@pollen-ml/core";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import type { InferRequest, InferResponse, Model, ModelInfo, SequenceStep, Tensors } from "../model.js";
import {
  type BatchRunner,
  DEFAULT_MAX_QUEUE_BYTES,
  DEFAULT_MAX_QUEUE_SIZE,
  type SchedulerOptions,
} from "../scheduler/options.js";
import { StreamingModel } from "../streaming/streaming-model.js";
import { byteLength, copyOf, shapeKey } from "../tensors.js";
import { rowCount } from "../validate.js";
import { requireStep, sequenceKey, Turns } from "./steps.js";

/** An output of each step that becomes an input of the next. */
export interface ImplicitState {
  readonly input: string;
  readonly output: string;
  readonly initial: Tensor;
}

export interface SequenceOptions {
  /** A sequence with no step for this long is forgotten. One second by default. */
  readonly maxIdleMicros?: number;
  /** Further inputs that tell the runner where a step stands. */
  readonly controls?: (step: SequenceStep) => Tensors;
  readonly states?: readonly ImplicitState[];
  /** For a runner whose instances keep state of their own. Each sequence then stays with one. */
  readonly instances?: number;
}

/** What the runner of a `SequenceModel` gets. The requests of a batch have the same `instance`. */
export interface PinnedRequest extends InferRequest {
  readonly instance?: number;
  /** The same object for every step of one sequence, which its id may not be. */
  readonly identity?: object;
}

interface Sequence {
  /** The model that it started on, which a reload does not change. */
  readonly owner: SequenceModel;
  readonly instance: number;
  readonly timer: NodeJS.Timeout;
  state: Tensors;
}

/** Passed on from a model to the one that replaces it. */
class Table {
  readonly open = new Map<string, Sequence>();
  readonly turns = new Turns();
  readonly releases = new Set<Promise<void>>();
  stateBytes = 0;
}

const MAX_SEQUENCES = 65_536;
const MAX_STATE_BYTES = 2 ** 30;

/** A model whose requests are the steps of sequences. Steps of different sequences share batches. */
export class SequenceModel extends StreamingModel {
  readonly #options: SequenceOptions;
  readonly #initialState: Tensors;
  /** The open sequences that this model owns, on each instance. */
  readonly #loads: number[];
  #table = new Table();
  #waitingSteps = 0;
  #waitingBytes = 0;
  #hasHeir = false;
  #retired = false;

  constructor(
    info: ModelInfo,
    runner: BatchRunner,
    scheduler: SchedulerOptions = {},
    options: SequenceOptions = {},
  ) {
    const states = options.states ?? [];
    const stateInputs = states.map(({ input }) => ({ name: input }));
    const { batchKey = ({ inputs }) => shapeKey(inputs, info.inputs) } = scheduler;
    super({ ...info, stateful: true }, runner, {
      ...scheduler,
      batchKey: (request: PinnedRequest) =>
        `${request.instance} ${batchKey(request)}${shapeKey(request.inputs, stateInputs)}`,
    });
    this.#options = options;
    this.#initialState = Object.fromEntries(states.map(({ input, initial }) => [input, initial]));
    this.#loads = Array(options.instances ?? 1).fill(0);
  }

  get openSequences(): number {
    return this.#table.open.size;
  }

  /** The sequences that are under way end on the old model, and new ones start on this. */
  succeed(previous: Model): void {
    if (!(previous instanceof SequenceModel) || previous.#hasHeir) return;
    previous.#hasHeir = true;
    this.#table = previous.#table;
  }

  protected override async execute(request: InferRequest): Promise<InferResponse> {
    const step = requireStep(this.info, request);
    if (rowCount(this.info, request) !== 1) {
      throw invalidArgument(
        `a request to model '${this.info.name}' must have batch-size 1, as it is one step`,
      );
    }
    const key = sequenceKey(step);
    const leave = await this.#waitForTurn(key, byteLength(request.inputs));
    let closes = step.end;
    try {
      request.signal?.throwIfAborted();
      const sequence = step.start ? this.#start(key) : this.#table.open.get(key);
      if (sequence) return await sequence.owner.#run(sequence, step, request);
      throw invalidArgument(
        `sequence ${step.id} of model '${this.info.name}' must specify the START flag on its first request; it has not begun, has ended or was idle too long`,
      );
    } catch (error) {
      // A refused step may be sent again, so a last one ends nothing and a first one begins nothing.
      const { code } = toPollenError(error);
      if (code === "UNAVAILABLE") closes = step.start;
      if (code === "CANCELLED") closes ||= step.start;
      throw error;
    } finally {
      if (closes) this.#close(key);
      else this.#table.open.get(key)?.timer.refresh();
      leave();
    }
  }

  protected override async release(): Promise<void> {
    const { open, releases } = this.#table;
    if (!this.#hasHeir) for (const key of open.keys()) this.#close(key);
    this.#retired = true;
    this.#freeIfDone();
    await Promise.all(releases);
  }

  async #waitForTurn(key: string, bytes: number): Promise<() => void> {
    const { turns } = this.#table;
    const isFull =
      this.#waitingSteps >= DEFAULT_MAX_QUEUE_SIZE || this.#waitingBytes >= DEFAULT_MAX_QUEUE_BYTES;
    if (isFull && turns.isBusy(key)) {
      throw new PollenError("UNAVAILABLE", `too many steps of model '${this.info.name}' wait for their turn`);
    }
    this.#waitingSteps++;
    this.#waitingBytes += bytes;
    const leave = await turns.enter(key);
    this.#waitingSteps--;
    this.#waitingBytes -= bytes;
    return leave;
  }

  #start(key: string): Sequence {
    this.#close(key);
    const { open, turns, stateBytes } = this.#table;
    if (open.size >= MAX_SEQUENCES || stateBytes >= MAX_STATE_BYTES) {
      const limit =
        open.size >= MAX_SEQUENCES ? `${MAX_SEQUENCES} sequences` : `${MAX_STATE_BYTES} bytes of state`;
      throw new PollenError("UNAVAILABLE", `model '${this.info.name}' is full at ${limit}`);
    }
    const idleMs = Math.min((this.#options.maxIdleMicros || 1e6) / 1000, MAX_TIMER_MS);
    const timer = setTimeout(() => turns.isBusy(key) || this.#close(key), idleMs).unref();
    const instance = this.#loads.indexOf(Math.min(...this.#loads));
    const sequence: Sequence = { owner: this, instance, timer, state: {} };
    this.#loads[instance]++;
    this.#setState(sequence, this.#initialState);
    open.set(key, sequence);
    return sequence;
  }

  async #run(sequence: Sequence, step: SequenceStep, request: InferRequest): Promise<InferResponse> {
    const { controls, states = [] } = this.#options;
    const inputs = { ...request.inputs, ...controls?.(step), ...sequence.state };
    const { instance } = sequence;
    const pinned: PinnedRequest = { ...request, inputs, outputs: undefined, instance, identity: sequence };
    const response = await super.execute(pinned);
    if (states.length === 0) return response;

    const next: Record<string, Tensor> = {};
    for (const { input, output } of states) next[input] = copyOf(response.outputs[output]);
    this.#setState(sequence, next);
    const outputs: Record<string, Tensor> = {};
    for (const { name } of this.info.outputs)
      if (response.outputs[name]) outputs[name] = response.outputs[name];
    return { ...response, outputs };
  }

  #setState(sequence: Sequence, state: Tensors): void {
    this.#table.stateBytes += byteLength(state) - byteLength(sequence.state);
    sequence.state = state;
  }

  #close(key: string): void {
    const sequence = this.#table.open.get(key);
    if (!sequence) return;
    this.#table.open.delete(key);
    clearTimeout(sequence.timer);
    this.#setState(sequence, {});
    sequence.owner.#loads[sequence.instance]--;
    sequence.owner.#freeIfDone();
  }

  #freeIfDone(): void {
    if (!this.#retired || this.#loads.some(Boolean)) return;
    const { releases } = this.#table;
    const release = super.release().catch((error) => process.emitWarning(error));
    releases.add(release);
    release.then(() => releases.delete(release));
  }
}
