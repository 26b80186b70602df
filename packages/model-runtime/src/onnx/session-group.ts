import { stat } from "node:fs/promises";
import { messageOf, PollenError } from "@pollen-ml/core";
import type { Tensors } from "../model.js";
import { ComputePool } from "../pool/compute-pool.js";
import type { Device, GraphSignature } from "./messages.js";
import { OnnxSession, type RunOptions } from "./session.js";

export interface SessionGroupOptions {
  readonly pool?: ComputePool;
  readonly device?: Device;
  /** The CUDA devices that the sessions take in turn. The first device by default. */
  readonly gpus?: readonly number[];
  /** Inputs that a run may leave out, each of which has an initializer in the file. */
  readonly optionalInputs?: readonly string[];
  /** A fixed number of sessions. By default the group follows the load. */
  readonly instances?: number;
  /** Fixed threads per session. By default the instances share the pool's threads evenly. */
  readonly threads?: number;
}

interface Slot {
  session: OnnxSession;
  busy: boolean;
}

/** Runs shorter than this gain less from a second core than they lose to smaller batches and wake-ups. */
const MIN_PARALLEL_RUN_MS = 0.5;

/**
 * The sessions of one ONNX file. A session's thread count is fixed, so the first has every thread and
 * serves lone requests. Once requests queue up, and if memory allows, single-threaded sessions join it,
 * one per core, and carry the load.
 */
export class SessionGroup {
  /** Called when a run may be able to start that could not before. */
  onSlotFreed: (() => void) | undefined;
  /** The last run's time, multiplied by its threads. */
  lastRunCpuMs = 0;
  readonly device: Device;

  readonly #path: string;
  readonly #pool: ComputePool;
  readonly #options: SessionGroupOptions;
  #opened = 0;
  readonly #notify = () => this.onSlotFreed?.();
  #fileIdentity: string | undefined;
  #bytesPerSession = 0;
  #main: Slot[] = [];
  #perCore: Slot[] = [];
  #mayGrow = false;
  #growth: Promise<void> | undefined;
  #running = 0;

  private constructor(path: string, options: SessionGroupOptions) {
    this.#path = path;
    this.#options = options;
    this.#pool = options.pool ?? ComputePool.shared;
    this.device = options.device ?? "cpu";
  }

  static async open(path: string, options: SessionGroupOptions = {}): Promise<SessionGroup> {
    const group = new SessionGroup(path, options);
    const pool = group.#pool;
    const instances = options.instances ?? 1;
    const threads = options.threads ?? Math.max(1, Math.floor(pool.threads / instances));

    // Weights may lie in other files, so the memory that loading takes is the measure of a session.
    const residentBefore = process.memoryUsage.rss();
    group.#main = await group.#openSlots(instances, threads);
    const grownBy = (process.memoryUsage.rss() - residentBefore) / instances;
    group.#bytesPerSession = Math.max(group.#bytesPerSession, grownBy);
    pool.freeBytes -= instances * group.#bytesPerSession;
    pool.listeners.add(group.#notify);
    group.#mayGrow = !options.instances && !options.threads && group.device === "cpu" && threads > 1;
    return group;
  }

  get signature(): GraphSignature {
    return this.#main[0].session.signature;
  }

  /** How many more runs may start now. */
  get freeSlots(): number {
    if (this.#perCore.length === 0) return this.#main.length - this.#running;
    const guaranteed = this.#running === 0 ? 1 : 0;
    if (this.#main[0].busy || this.lastRunCpuMs < MIN_PARALLEL_RUN_MS) return guaranteed;
    return Math.max(guaranteed, Math.min(this.#perCore.length - this.#running, this.#pool.freeThreads));
  }

  /** Only while `freeSlots` is above 0. `crowded` says that other runs want the cores too. */
  async run(inputs: Tensors, crowded: boolean, options?: RunOptions): Promise<Tensors> {
    const hasMachine = !crowded && this.#pool.freeThreads === this.#pool.threads;
    if (crowded && this.#mayGrow && this.lastRunCpuMs >= MIN_PARALLEL_RUN_MS) this.#growth = this.#grow();
    const slots = hasMachine || this.#perCore.length === 0 ? this.#main : this.#perCore;
    const slot = slots.find(({ busy }) => !busy);
    if (!slot) throw new PollenError("INTERNAL", "a run was started with no free session");

    const { threads } = slot.session;
    slot.busy = true;
    this.#running++;
    this.#pool.takeThreads(threads);
    try {
      if (!slot.session.alive) slot.session = await this.#openSession(threads);
      const outputs = await slot.session.run(inputs, hasMachine, options);
      this.lastRunCpuMs = slot.session.lastRunMs * threads;
      return outputs;
    } finally {
      slot.busy = false;
      this.#running--;
      this.#pool.returnThreads(threads);
    }
  }

  /** Only when no run is under way. */
  async close(): Promise<void> {
    this.#pool.listeners.delete(this.#notify);
    await this.#growth;
    const slots = [...this.#main, ...this.#perCore];
    await closeAll(slots);
    this.#pool.freeBytes += slots.length * this.#bytesPerSession;
  }

  async #grow(): Promise<void> {
    const count = Math.min(this.#pool.threads, Math.floor(this.#pool.freeBytes / this.#bytesPerSession));
    if (count < 2) return;
    this.#mayGrow = false;
    this.#pool.freeBytes -= count * this.#bytesPerSession;
    try {
      // Where memory holds fewer copies than there are cores, each copy takes several.
      this.#perCore = await this.#openSlots(count, Math.floor(this.#pool.threads / count));
      this.#notify();
    } catch (error) {
      this.#pool.freeBytes += count * this.#bytesPerSession;
      process.emitWarning(`the model stays on one session: ${messageOf(error)}`);
    }
  }

  async #openSlots(count: number, threads: number): Promise<Slot[]> {
    const slots: Slot[] = [];
    try {
      while (slots.length < count) slots.push({ session: await this.#openSession(threads), busy: false });
    } catch (error) {
      await closeAll(slots);
      throw error;
    }
    return slots;
  }

  async #openSession(threads: number): Promise<OnnxSession> {
    const file = await stat(this.#path).catch((cause) => {
      throw new PollenError("NOT_FOUND", `cannot read the model: ${messageOf(cause)}`, { cause });
    });
    // Sessions opened at different times must hold the same weights.
    const identity = `${file.ino} ${file.size} ${file.mtimeMs}`;
    this.#fileIdentity ??= identity;
    if (identity !== this.#fileIdentity) {
      throw new PollenError("UNAVAILABLE", `${this.#path} changed after it was loaded; load the model again`);
    }
    this.#bytesPerSession ||= file.size;
    const { gpus = [], optionalInputs } = this.#options;
    const deviceId = gpus[this.#opened++ % gpus.length];
    return OnnxSession.open({ path: this.#path, threads, device: this.device, deviceId, optionalInputs });
  }
}

async function closeAll(slots: readonly Slot[]): Promise<void> {
  await Promise.all(slots.map(({ session }) => session.close()));
}
