import type { handleUnaryCall, UntypedServiceImplementation } from "@grpc/grpc-js";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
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

export function inferHandler(
  registry: ModelRegistry,
): handleUnaryCall<ModelInferRequest, ModelInferResponse> {
  const controllers = new ControllerPool();
  return async (call, respond) => {
    const caller = controllers.take();
    const abort = () => caller.abort();
    call.on("cancelled", abort);
    try {
      const model = registry.get(call.request.model_name, call.request.model_version);
      const request = decodeGrpcRequest(call.request);
      request.signal = caller.signal;
      respond(null, encodeGrpcResponse(model.info, request, await model.infer(request)));
    } catch (error) {
      respond(grpcError(error));
    }
    // grpc-js reports the end of every call as a cancellation.
    call.off("cancelled", abort);
    controllers.giveBack(caller);
  };
}

/** Methods that are left out answer UNIMPLEMENTED. */
export function controlHandlers(control: Control): UntypedServiceImplementation {
  const methods: Partial<Record<ControlMethod, (request: ControlMessage) => unknown>> = {
    ServerLive: () => ({ live: true }),
    ServerReady: () => ({ ready: control.serverReady() }),
    ServerMetadata: () => control.serverMetadata(),
    ModelReady: ({ name, version }) => ({ ready: control.modelReady(name, version) }),
    ModelMetadata: ({ name, version }) => control.modelMetadata(name, version),
    ModelConfig: ({ name, version }) => ({ config: control.modelConfig(name, version) }),
    ModelStatistics: ({ name, version }) => control.statistics(name, version),
    RepositoryIndex: async ({ ready }) => ({ models: await control.index(ready) }),
    RepositoryModelLoad: ({ model_name, parameters }) =>
      control.load(model_name, plainParameters(parameters)),
    RepositoryModelUnload: ({ model_name }) => control.unload(model_name),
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
  return Object.fromEntries(
    Object.entries(parameters).map(([key, value]) => [key, value[value.parameter_choice]]),
  );
}
