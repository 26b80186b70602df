import { PollenError } from "@pollen-ml/core";
import type { ModelRegistry } from "@pollen-ml/model-runtime";
import { inferResponseChunks } from "../../protocol/grpc-service.js";
import { decodeGrpcRequest, encodeGrpcResponse, type ModelInferRequest } from "../../protocol/index.js";
import { attachCaller } from "../caller.js";
import type { Extensions } from "../extensions/extensions.js";
import { ControllerPool, type PooledController } from "./controller-pool.js";
import { grpcError } from "./errors.js";
import type { InferenceCall } from "./inference-call.js";

/** Returns what answers each `ModelInfer` call. */
export function unaryHandler(registry: ModelRegistry, extensions: Extensions): (call: InferenceCall) => void {
  const controllers = new ControllerPool();
  return (call) => {
    let caller: PooledController | undefined;
    async function answer(message: ModelInferRequest, bytes: number): Promise<void> {
      const controller = controllers.take();
      caller = controller;
      try {
        const { model_name: name, model_version: version } = message;
        const model = registry.find(name, version) ?? (await registry.acquire(name, version, bytes));
        const request = attachCaller(decodeGrpcRequest(message), model, controller.signal, call.headers);
        const response = encodeGrpcResponse(model.info, request, await extensions.infer(model, request));
        caller = undefined;
        call.answer(inferResponseChunks(response));
      } catch (error) {
        caller = undefined;
        call.end(grpcError(error));
      }
      controllers.giveBack(controller);
    }
    const refuse = (got: string) =>
      call.end(grpcError(new PollenError("UNSUPPORTED", `ModelInfer takes one request, got ${got}`)));
    call.listen({
      onRequest: (message, bytes) => (caller ? refuse("several") : answer(message, bytes)),
      onLast: () => caller ?? refuse("none"),
      onClose: () => caller?.abort(),
    });
  };
}
