// Valid KServe requests to the example model, add_sub.
import { fromValues } from "@pollen-ml/tensor-serialization";
import {
  encodeGrpcRequest,
  inferenceService,
  type WireRequest,
} from "../../../packages/triton-bridge/src/protocol/index.js";

const operand = (name: string, data: unknown[]) => ({ name, datatype: "FP32", shape: [1, 2], data });

export const JSON_REQUEST = {
  id: "7",
  parameters: { priority: 1, timeout: 60_000_000, dust: 0 },
  inputs: [operand("a", [1, 2]), operand("b", [[3, 4]])],
  outputs: [{ name: "add", parameters: { binary_data: true, classification: 2 } }],
};

const row = fromValues("FP32", [1, 2], [1, 2]);
export const REQUEST = {
  id: "7",
  inputs: { a: row, b: row },
  outputs: ["add"],
  parameters: { x: 1 },
} as WireRequest;

export const serializeGrpc = (request: WireRequest) =>
  inferenceService.ModelInfer.requestSerialize(encodeGrpcRequest({ name: "add_sub", version: "1" }, request));

export const TYPED_GRPC_REQUEST = inferenceService.ModelInfer.requestSerialize({
  model_name: "add_sub",
  inputs: ["a", "b"].map((name) => ({
    name,
    datatype: "FP32",
    shape: [1, 2],
    contents: { fp32_contents: [1, 2] },
  })),
  raw_input_contents: [],
} as never);
