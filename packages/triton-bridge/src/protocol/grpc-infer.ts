import { invalidArgument } from "@pollen-ml/core";
import type { ModelInferRequest, ModelInferResponse } from "./grpc-messages.js";
import { readParameters, readTensors, writeParameters, writeTensors } from "./grpc-values.js";
import {
  draftRequest,
  type ModelId,
  type ServedResponse,
  type WireRequest,
  type WireResponse,
} from "./messages.js";
import { addRequestedOutput, readRequestParameters, writeRequestParameters } from "./parameters.js";

export function encodeGrpcRequest(model: ModelId, request: WireRequest): ModelInferRequest {
  const raw: Uint8Array[] = [];
  return {
    model_name: model.name,
    model_version: model.version,
    id: request.id,
    parameters: writeParameters(writeRequestParameters(request)),
    inputs: writeTensors(request.inputs, raw),
    outputs: request.outputs?.map((name) => ({
      name,
      parameters: writeParameters(request.outputParameters?.[name]),
    })),
    raw_input_contents: raw,
  };
}

/** The tensors view the message's bytes where alignment allows. The caller reads the model's name itself. */
export function decodeGrpcRequest(message: ModelInferRequest): WireRequest {
  const request = draftRequest(message.id);
  request.inputs = readTensors("input", message.inputs, message.raw_input_contents, request);
  const parameters = readParameters(message.parameters);
  if (parameters) readRequestParameters(request, parameters, "INVALID_ARGUMENT");
  for (const output of message.outputs ?? []) {
    const given = readParameters(output.parameters);
    // Over HTTP, 0 means none.
    if (given?.classification === 0)
      throw invalidArgument(`output '${output.name}': classification must be at least 1`);
    addRequestedOutput(request, output.name, given, "INVALID_ARGUMENT");
  }
  return request;
}

/** Writes every output of `response`. On a stream, add `triton_final_response` to its parameters first. */
export function encodeGrpcResponse(
  model: ModelId,
  request: WireRequest,
  response: ServedResponse,
): ModelInferResponse {
  const raw: Uint8Array[] = [];
  return {
    model_name: model.name,
    model_version: model.version,
    id: request.id,
    parameters: writeParameters(response.parameters),
    outputs: writeTensors(response.outputs, raw, response.sharedOutputs),
    raw_output_contents: raw,
  };
}

export function decodeGrpcResponse(message: ModelInferResponse): WireResponse {
  return {
    modelName: message.model_name,
    modelVersion: message.model_version,
    id: message.id ?? "",
    parameters: readParameters(message.parameters),
    outputs: readTensors("output", message.outputs, message.raw_output_contents),
  };
}
