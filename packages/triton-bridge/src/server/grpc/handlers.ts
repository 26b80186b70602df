import type { handleUnaryCall, UntypedServiceImplementation } from "@grpc/grpc-js";
import { mapValues } from "../../config/map-values.js";
import type { ControlMessage, ControlMethod } from "../../protocol/index.js";
import type { Control } from "../control.js";
import { grpcError } from "./errors.js";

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
