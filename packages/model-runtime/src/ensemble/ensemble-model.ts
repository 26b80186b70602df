import { createHash } from "node:crypto";
import { PollenError, toPollenError } from "@pollen-ml/core";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import { BaseModel } from "../base-model.js";
import type { InferRequest, InferResponse, Model, ModelInfo, TensorInfo } from "../model.js";
import type { ModelRegistry } from "../registry.js";
import { requireStep, sequenceKey, Turns } from "../sequences/steps.js";
import { byteLength, specNamed } from "../tensors.js";
import { rowCount } from "../validate.js";
import { checkSteps, dependsOn, type EnsembleStep, type PlannedStep, planSteps, stepsFor } from "./plan.js";

export interface EnsembleInit extends Omit<ModelInfo, "platform"> {
  readonly steps: readonly EnsembleStep[];
}

/** The tensors of one request, by slot. */
type Flow = (Tensor | undefined)[];

/** An ensemble has no queue of its own to be full. */
const MAX_IN_FLIGHT = 8192;
/** A request keeps its inputs while it waits for a later step, whose queue counts only that step's. */
const MAX_INPUT_BYTES = 512 * 2 ** 20;

/**
 * Passes tensors between other models, and runs each step as soon as its inputs exist. Steps are looked up
 * in the registry for each request, so they may be reloaded, loaded on demand or served by a peer.
 */
export class EnsembleModel extends BaseModel {
  readonly steps: readonly PlannedStep[];
  readonly #registry: ModelRegistry;
  readonly #outputs: readonly { readonly spec: TensorInfo; readonly slot: number }[];
  readonly #turns = new Turns();
  #inputBytes = 0;
  readonly #onRegistryChange = () => this.cache?.invalidate();

  /** It is decoupled or stateful if `init` says so, or if a step that is known now is. */
  constructor({ steps, ...init }: EnsembleInit, registry: ModelRegistry) {
    const plan = planSteps(init, steps);
    const find = ({ model, version }: PlannedStep) => registry.find(model, version)?.info;
    const info: ModelInfo = {
      ...init,
      platform: "ensemble",
      decoupled: init.decoupled || plan.some((step) => find(step)?.decoupled),
      stateful: init.stateful || plan.some((step) => find(step)?.stateful),
    };
    checkSteps(info, plan, find);
    super(info);
    this.steps = plan;
    const links = plan.flatMap(({ outputs }) => outputs);
    this.#outputs = info.outputs.map((spec) => ({
      spec,
      slot:
        links.find(({ shared }) => shared === spec.name)?.slot ??
        info.inputs.findIndex(({ name }) => name === spec.name),
    }));
    this.#registry = registry;
    registry.listeners.add(this.#onRegistryChange);
  }

  get parts(): (Model | undefined)[] {
    return this.steps.map(({ model, version }) => this.#registry.find(model, version));
  }

  /** It has one only if each step has. A step that is an ensemble could change unseen. */
  async fingerprint(): Promise<string | undefined> {
    const { parts } = this;
    const digests = await Promise.all(parts.map((part) => (part?.parts ? undefined : part?.fingerprint?.())));
    if (digests.includes(undefined)) return undefined;
    const steps = this.steps.map(({ inputs, outputs }, index) => [inputs, outputs, parts[index]?.info]);
    return createHash("sha256")
      .update(JSON.stringify([steps, digests]))
      .digest("hex");
  }

  protected execute(request: InferRequest): Promise<InferResponse> {
    const release = this.#admit(request);
    const response =
      request.sequence || this.info.stateful ? this.#runInTurn(request) : this.#runOnce(request);
    response.then(release, release);
    return response;
  }

  protected override async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    if (!this.info.decoupled) return yield await this.execute(request);
    const startedAt = performance.now();
    const release = this.#admit(request);
    const leave = request.sequence && (await this.#turns.enter(sequenceKey(request.sequence)));
    try {
      yield* this.#branch(this.#stepsFor(request), this.#flowOf(request), request);
      this.statistics.recordExecution(rowCount(this.info, request), 1, performance.now() - startedAt);
    } finally {
      release();
      leave?.();
    }
  }

  protected override async release(): Promise<void> {
    this.#registry.listeners.delete(this.#onRegistryChange);
  }

  /** Returns what to call when the request has ended. */
  #admit({ inputs }: InferRequest): () => void {
    const isTooMany = this.statistics.inFlight > MAX_IN_FLIGHT;
    if (isTooMany || this.#inputBytes >= MAX_INPUT_BYTES) {
      const limit = isTooMany ? `${MAX_IN_FLIGHT} requests` : `${MAX_INPUT_BYTES} bytes of inputs`;
      throw new PollenError("UNAVAILABLE", `ensemble '${this.info.name}' is full at ${limit}`);
    }
    const bytes = byteLength(inputs);
    this.#inputBytes += bytes;
    return () => {
      this.#inputBytes -= bytes;
    };
  }

  #stepsFor({ outputs }: InferRequest): readonly PlannedStep[] {
    const wantsAll = !outputs?.length || this.info.outputs.every(({ name }) => outputs.includes(name));
    return wantsAll ? this.steps : stepsFor(this.steps, outputs);
  }

  /** Otherwise an earlier step could let one request of a sequence overtake another. */
  async #runInTurn(request: InferRequest): Promise<InferResponse> {
    const leave = await this.#turns.enter(sequenceKey(requireStep(this.info, request)));
    try {
      return await this.#runOnce(request);
    } finally {
      leave();
    }
  }

  #runOnce(request: InferRequest): Promise<InferResponse> {
    const startedAt = performance.now();
    const flow = this.#flowOf(request);
    return this.#runSteps(this.#stepsFor(request), flow, request, () => {
      this.statistics.recordExecution(rowCount(this.info, request), 1, performance.now() - startedAt);
      return this.#respond(flow);
    });
  }

  #flowOf({ inputs }: InferRequest): Flow {
    return this.info.inputs.map(({ name }) => inputs[name]);
  }

  /** Runs what comes before the first decoupled step once, and the rest for each response of that step. */
  async *#branch(
    steps: readonly PlannedStep[],
    flow: Flow,
    request: InferRequest,
  ): AsyncIterable<InferResponse> {
    const models = await Promise.all(steps.map((step) => this.#acquire(step)));
    const source = steps.find((_, index) => models[index].info.decoupled);
    const later = source ? steps.filter((step) => dependsOn(step, source)) : [];
    await this.#runSteps(
      steps.filter((step) => step !== source && !later.includes(step)),
      flow,
      request,
      () => {},
    );
    if (!source) return yield this.#respond(flow);

    const model = await this.#acquire(source);
    for await (const { outputs, parameters } of model.stream(
      stepRequest(source, model, flow, request, this.steps.length),
    )) {
      // A response without outputs only reports on the call.
      if (Object.keys(outputs).length === 0) yield { outputs, parameters };
      else yield* this.#branch(later, collect(source, outputs, [...flow]), request);
    }
  }

  /** Callbacks, because a promise for each tensor would cost more than a small step does in a batch. */
  #runSteps<T>(
    steps: readonly PlannedStep[],
    flow: Flow,
    request: InferRequest,
    finish: () => T,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      const waitingFor: number[] = [];
      let left = steps.length;
      const fail = (cause: unknown) => {
        left = -1;
        const { code, message } = toPollenError(cause);
        reject(new PollenError(code, `in ensemble '${this.info.name}', ${message}`, { cause }));
      };
      const run = (step: PlannedStep, model = this.#registry.find(step.model, step.version)): void => {
        if (!model) return void this.#acquire(step).then((loaded) => run(step, loaded), fail);
        model.infer(stepRequest(step, model, flow, request, this.steps.length)).then(({ outputs }) => {
          collect(step, outputs, flow);
          if (--left === 0) resolve(finish());
          if (left <= 0) return;
          for (const next of steps)
            if (next.after.includes(step) && --waitingFor[next.index] === 0) run(next);
        }, fail);
      };
      if (left === 0) resolve(finish());
      for (const step of steps) {
        let count = 0;
        for (const earlier of step.after) if (waitingFor[earlier.index] !== undefined) count++;
        waitingFor[step.index] = count;
        if (count === 0) run(step);
      }
    });
  }

  #acquire({ model, version }: PlannedStep): Promise<Model> {
    return this.#registry.acquire(model, version).catch((cause) => {
      // The ensemble itself exists, and its step may come back.
      throw cause.code === "NOT_FOUND" ? new PollenError("UNAVAILABLE", cause.message, { cause }) : cause;
    });
  }

  #respond(flow: Flow): InferResponse {
    const outputs: Record<string, Tensor> = {};
    for (const { spec, slot } of this.#outputs) {
      const tensor = flow[slot];
      if (tensor) outputs[spec.name] = fitBatchAxis(tensor, spec);
    }
    return { outputs };
  }
}

/** Each step is routed afresh. The `stepCount` steps share a bid evenly. */
function stepRequest(
  step: PlannedStep,
  { info }: Model,
  flow: Flow,
  request: InferRequest,
  stepCount: number,
): InferRequest {
  const inputs: Record<string, Tensor> = {};
  for (const { own, slot } of step.inputs) {
    const tensor = flow[slot];
    if (!tensor) continue;
    const spec = specNamed(info.inputs, own);
    inputs[own] = spec ? fitBatchAxis(tensor, spec) : tensor;
  }
  const { id, parameters, priority, timeoutMicros, sequence, caller, hops, trace, signal } = request;
  const outputs = step.outputNames;
  const bid = request.bid ? request.bid / stepCount : undefined;
  return {
    inputs,
    outputs,
    id,
    parameters,
    priority,
    timeoutMicros,
    sequence,
    bid,
    caller,
    hops,
    trace,
    signal,
  };
}

function collect(step: PlannedStep, outputs: InferResponse["outputs"], flow: Flow): Flow {
  for (const { own, slot } of step.outputs) flow[slot] = outputs[own];
  return flow;
}

/** Between a model with a batch axis and one without, a single row gains or loses that axis. */
function fitBatchAxis(tensor: Tensor, { shape }: TensorInfo): Tensor {
  const extraAxes = tensor.shape.length - shape.length;
  if (extraAxes === -1) return tensor.reshape([1, ...tensor.shape]);
  return extraAxes === 1 && tensor.shape[0] === 1 ? tensor.reshape(tensor.shape.slice(1)) : tensor;
}
