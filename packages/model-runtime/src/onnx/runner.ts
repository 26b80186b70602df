import { isDeepStrictEqual } from "node:util";
import type { InferRequest, InferResponse, ModelInfo, Tensors } from "../model.js";
import type { BatchRunner } from "../scheduler/options.js";
import { mergeRows, splitRows } from "../scheduler/rows.js";
import { rowCount } from "../validate.js";
import { outputsAgree } from "./outputs-agree.js";
import type { SessionGroup } from "./session-group.js";

/** On a CPU, longer batches add latency and no throughput: their activations outgrow the cache. */
const TARGET_BATCH_MS = 40;
/** A model bound by its weights gains from a batch however slow it is. */
const MIN_PREFERRED_ROWS = 4;
const BATCHES_TO_VERIFY = 8;

/** Runs a scheduler's batches on ONNX Runtime, joined along the batch axis. */
export class OnnxRunner implements BatchRunner {
  readonly #info: ModelInfo;
  readonly #sessions: SessionGroup;
  readonly #outputNames: readonly string[];
  /** Undefined when they are all of the graph's, which spares sending their names. */
  readonly #allOutputs: readonly string[] | undefined;
  #batchesToVerify: number;
  #verifiedRepeat: Tensors | undefined;
  #rowsInteract = false;
  #msPerElement = Infinity;

  /** `verifyBatchAxis` is for a batch axis that was guessed from shapes alone. */
  constructor(info: ModelInfo, sessions: SessionGroup, verifyBatchAxis: boolean) {
    this.#info = info;
    this.#sessions = sessions;
    this.#batchesToVerify = verifyBatchAxis ? BATCHES_TO_VERIFY : 0;
    const servesAll = info.outputs.length === sessions.signature.outputs.length;
    this.#outputNames = info.outputs.map(({ name }) => name);
    this.#allOutputs = servesAll ? undefined : this.#outputNames;
  }

  get freeSlots(): number {
    return this.#sessions.freeSlots;
  }

  set onSlotFreed(listener: (() => void) | undefined) {
    this.#sessions.onSlotFreed = listener;
  }

  preferredBatchCost(first: InferRequest): number {
    if (this.#rowsInteract) return 0;
    if (this.#sessions.device !== "cpu") return Infinity;
    const msPerRow = (this.#msPerElement * elementsIn(first.inputs)) / rowCount(this.#info, first);
    return Math.max(MIN_PREFERRED_ROWS, TARGET_BATCH_MS / msPerRow);
  }

  async run(requests: readonly InferRequest[], crowded: boolean): Promise<InferResponse[]> {
    if (requests.length === 1) return [await this.#runAlone(requests[0], crowded)];
    if (!this.#rowsInteract) {
      const parts = await this.#runMerged(requests, crowded);
      if (this.#batchesToVerify > 0) await this.#verify(requests, parts, crowded);
      if (!this.#rowsInteract) return parts.map((outputs) => ({ outputs }));
    }
    const responses: InferResponse[] = [];
    for (const request of requests) responses.push(await this.#runAlone(request, crowded));
    return responses;
  }

  stop(): Promise<void> {
    return this.#sessions.close();
  }

  async #runAlone(request: InferRequest, crowded: boolean): Promise<InferResponse> {
    return { outputs: await this.#runSession(request.inputs, [request], crowded) };
  }

  async #runMerged(requests: readonly InferRequest[], crowded: boolean): Promise<Tensors[]> {
    const outputs = await this.#runSession(
      mergeRows(requests.map(({ inputs }) => inputs)),
      requests,
      crowded,
    );
    const rowCounts = requests.map((request) => rowCount(this.#info, request));
    try {
      return splitRows(outputs, rowCounts);
    } catch {
      this.#rowsInteract = true;
      return [];
    }
  }

  // A dynamic first axis may be time or a set, not a batch. Merging there would leak between callers.
  async #verify(requests: readonly InferRequest[], parts: Tensors[], crowded: boolean): Promise<void> {
    const [{ inputs }] = requests;
    const isRepeat = requests.every((request) => isDeepStrictEqual(request.inputs, inputs));
    if (isRepeat && isDeepStrictEqual(inputs, this.#verifiedRepeat)) return;
    for (const index of [0, requests.length - 1]) {
      if (this.#rowsInteract) return;
      const alone = await this.#runAlone(requests[index], crowded);
      if (!outputsAgree(alone.outputs, parts[index])) this.#rowsInteract = true;
    }
    // Copies of one request, as warm-ups and load tests send, prove little about other inputs.
    if (isRepeat) this.#verifiedRepeat = inputs;
    else this.#batchesToVerify--;
  }

  async #runSession(inputs: Tensors, requests: readonly InferRequest[], crowded: boolean): Promise<Tensors> {
    const elements = elementsIn(inputs);
    const options = { outputs: this.#outputsFor(requests), disposable: requests.length > 1 };
    const outputs = await this.#sessions.run(inputs, crowded, options);
    this.#msPerElement = this.#sessions.lastRunCpuMs / elements;
    return outputs;
  }

  #outputsFor(requests: readonly InferRequest[]): readonly string[] | undefined {
    if (requests.some(({ outputs }) => !outputs?.length)) return this.#allOutputs;
    const wanted = new Set<string>();
    for (const { outputs = [] } of requests) for (const name of outputs) wanted.add(name);
    const names = this.#outputNames.filter((name) => wanted.has(name));
    return names.length === this.#outputNames.length ? this.#allOutputs : names;
  }
}

/** At least 1, so that rates stay finite. */
function elementsIn(tensors: Tensors): number {
  let count = 1;
  for (const name in tensors) count += tensors[name].data.length;
  return count;
}
