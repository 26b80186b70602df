import { checkLimit, type Limit } from "@pollen-ml/core";
import type { InferResponse, Model, ModelRegistry } from "@pollen-ml/model-runtime";
import { type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import type { ServedResponse, WireRequest } from "../../protocol/messages.js";
import { sharedSlice } from "../../protocol/parameters.js";
import { addTensor, readRaw, tensorError } from "../../protocol/tensors.js";
import { classify, labelsOf } from "./classification.js";
import type { SharedMemory } from "./shared-memory.js";

/** Inputs are copied out of shared memory, so they count as a request does. */
const DEFAULT_MAX_SHARED_BYTES = 512 * 2 ** 20;

/** Calls models for requests that use shared memory or classification. Others go straight through. */
export class Extensions {
  readonly #registry: ModelRegistry;
  readonly #memory: SharedMemory;
  readonly #limit: Limit;

  constructor(registry: ModelRegistry, memory: SharedMemory, maxBytes = DEFAULT_MAX_SHARED_BYTES) {
    this.#registry = registry;
    this.#memory = memory;
    this.#limit = { name: "--max-request-bytes", max: maxBytes, unit: "bytes" };
  }

  infer(model: Model, request: WireRequest): Promise<ServedResponse> {
    if (!request.extended) return model.infer(request);
    return model.infer(this.#prepare(request)).then((response) => this.#finish(model, request, response));
  }

  async *stream(model: Model, request: WireRequest): AsyncIterable<ServedResponse> {
    if (!request.extended) return yield* model.stream(request);
    for await (const response of model.stream(this.#prepare(request)))
      yield this.#finish(model, request, response);
  }

  #prepare(request: WireRequest): WireRequest {
    const { sharedInputs = [], outputParameters = {} } = request;
    for (const [name, parameters] of Object.entries(outputParameters)) {
      const slice = sharedSlice("output", name, parameters);
      if (slice) this.#memory.locate(slice);
    }
    const bytes = sharedInputs.reduce((sum, { slice }) => sum + slice.byteSize, 0);
    checkLimit("the request's shared memory", bytes, this.#limit);
    const inputs = { ...request.inputs };
    for (const { header, slice } of sharedInputs)
      addTensor(inputs, header, readRaw(header, this.#memory.read(slice)));
    return { ...request, inputs };
  }

  #finish(model: Model, { outputParameters = {} }: WireRequest, response: InferResponse): ServedResponse {
    const outputs: Record<string, Tensor> = { ...response.outputs };
    const sharedOutputs = new Set<string>();
    for (const [name, parameters] of Object.entries(outputParameters)) {
      if (!outputs[name]) continue;
      if (parameters.classification) {
        outputs[name] = classify(name, outputs[name], {
          count: Number(parameters.classification),
          labels: labelsOf(this.#registry, model, name),
          isBatch: model.info.maxBatchSize > 0,
        });
      }
      const slice = sharedSlice("output", name, parameters);
      if (!slice) continue;
      const bytes = toRaw(outputs[name]);
      if (bytes.length > slice.byteSize) {
        const problem = `needs ${bytes.length} bytes of shared memory, got ${slice.byteSize}`;
        throw tensorError({ role: "output", name }, problem, "INTERNAL");
      }
      this.#memory.write(slice, bytes);
      sharedOutputs.add(name);
    }
    return { outputs, parameters: response.parameters, sharedOutputs };
  }
}
