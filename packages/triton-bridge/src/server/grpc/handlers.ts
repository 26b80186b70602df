import type { handleUnaryCall, Metadata, UntypedServiceImplementation } from "@grpc/grpc-js";
import type { ModelRegistry, TraceContext } from "@pollen-ml/model-runtime";
import { mapValues } from "../../config/map-values.js";
import {
  type ControlMessage,
  type ControlMethod,
  decodeGrpcRequest,
  encodeGrpcResponse,
  type ModelInferRequest,
  type ModelInferResponse,
} from "../../protocol/index.js";
import type { Control } from "../control.js";
import { ControllerPool } from "./controller-pool.js";
import { grpcError } from "./errors.js";

export function traceOf(metadata: Metadata): TraceContext | undefined {
  const [traceparent] = metadata.get("traceparent");
  return traceparent === undefined ? undefined : { traceparent: String(traceparent) };
}

export function inferHandler(
  registry: ModelRegistry,
  { extensions }: Control,
): handleUnaryCall<ModelInferRequest, ModelInferResponse> {
  const controllers = new ControllerPool();
  return async (call, respond) => {
    const caller = controllers.take();
    const abort = () => caller.abort();
    call.on("cancelled", abort);
    try {
      const { model_name: name, model_version: version } = call.request;
      const model = registry.find(name, version) ?? (await registry.acquire(name, version));
      const request = decodeGrpcRequest(call.request);
      request.signal = caller.signal;
      if (model.tracer) request.trace = traceOf(call.metadata);
      respond(null, encodeGrpcResponse(model.info, request, await extensions.infer(model, request)));
    } catch (error) {
      respond(grpcError(error));
    }
    // grpc-js reports the end of every call as a cancellation.
    call.off("cancelled", abort);
    controllers.giveBack(caller);
  };
}

export function controlHandlers(control: Control): UntypedServiceImplementation {
  const { sharedMemory, cudaMemory } = control;
  const methods: Record<ControlMethod, (request: ControlMessage) => unknown> = {
    ServerLive: () => ({ live: true }),
    ServerReady: () => ({ ready: control.serverReady() }),
    ServerMetadata: () => control.serverMetadata(),
    ModelReady: async ({ name, version }) => ({ ready: await control.modelReady(name, version) }),
    ModelMetadata: ({ name, version }) => control.modelMetadata(name, version),
    ModelConfig: async ({ name, version }) => ({ config: await control.modelConfig(name, version) }),
    ModelStatistics: ({ name, version }) => control.statistics(name, version),
    RepositoryIndex: async ({ ready }) => ({ models: await control.index(ready) }),
    RepositoryModelLoad: ({ model_name, parameters }) =>
      control.load(model_name, plainParameters(parameters)),
    RepositoryModelUnload: ({ model_name, parameters }) =>
      control.unload(model_name, plainParameters(parameters)),
    SystemSharedMemoryStatus: ({ name }) => regionMap(sharedMemory.status(name)),
    SystemSharedMemoryRegister: (region) => sharedMemory.register(region.name, region),
    SystemSharedMemoryUnregister: ({ name }) => sharedMemory.unregister(name),
    CudaSharedMemoryStatus: ({ name }) => regionMap(cudaMemory.status(name)),
    CudaSharedMemoryRegister: (region) => cudaMemory.register(region.name, region),
    CudaSharedMemoryUnregister: ({ name }) => cudaMemory.unregister(name),
    TraceSetting({ model_name, settings }) {
      const updated = control.trace.update(model_name, mapValues(settings, traceValue));
      return { settings: mapValues(updated, (value) => ({ value: [value].flat() })) };
    },
    LogSettings: ({ settings }) => ({
      settings: mapValues(control.log.update(plainParameters(settings)), logValue),
    }),
  };
  const handlers: UntypedServiceImplementation = {};
  for (const [name, method] of Object.entries(methods)) {
    handlers[name] = (async (call, respond) => {
      try {
        respond(null, (await method(call.request)) ?? {});
      } catch (error) {
        respond(grpcError(error));
      }
    }) satisfies handleUnaryCall<ControlMessage, unknown>;
  }
  return handlers;
}

function plainParameters(parameters: Record<string, ControlMessage>): Record<string, unknown> {
  return mapValues(parameters, (value) => value[value.parameter_choice]);
}

function regionMap(regions: readonly { name: string }[]): object {
  return { regions: Object.fromEntries(regions.map((region) => [region.name, region])) };
}

/** Every trace setting travels as a list, and an empty one clears it. */
function traceValue({ value }: ControlMessage, key: string): unknown {
  if (value.length === 0) return null;
  return key === "trace_level" || value.length > 1 ? value : value[0];
}

function logValue(value: boolean | number | string): object {
  if (typeof value === "boolean") return { bool_param: value };
  return typeof value === "number" ? { uint32_param: value } : { string_param: value };
}
