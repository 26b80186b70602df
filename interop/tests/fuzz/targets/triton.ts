import { readFileSync } from "node:fs";
import { join } from "node:path";
import { invalidArgument } from "@pollen-ml/core";
import type { ModelInfo } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { ModelConfigParser } from "@pollen-ml/triton-bridge";
import {
  decodeGrpcRequest,
  decodeHttpRequest,
  decodeHttpResponse,
  encodeHttpRequest,
  inferenceService,
} from "../../../../packages/triton-bridge/src/protocol/index.js";
import { repositoryRoot } from "../../../support/paths.js";
import { JSON_REQUEST, REQUEST, serializeGrpc, TYPED_GRPC_REQUEST } from "../kserve.js";
import { ofBytes, ofJson, type Targets } from "../target.js";

const RICH_CONFIG = `name: "rich" max_batch_size: 8
input [{ name: "x" data_type: TYPE_STRING dims: [1] reshape { shape: [] } optional: true }]
output { name: "y" data_type: TYPE_INT64 dims: [-1, 3] label_filename: "l\\x41bels.txt" }
dynamic_batching { preferred_batch_size: [2, 4] priority_queue_policy { key: 1 value { max_queue_size: 2 } } }
instance_group [{ count: 2 kind: KIND_CPU }] version_policy { latest { num_versions: 2 } }
parameters { key: "k" value: { string_value: 'v' } }
model_warmup [{ name: "w" inputs { key: "x" value { data_type: TYPE_FP32 dims: 1 zero_data: true } } }]`;
const JSON_CONFIG = {
  name: "m",
  max_batch_size: 4,
  input: [{ name: "x", data_type: "TYPE_FP32", dims: ["-1", 2] }],
  dynamic_batching: { priority_queue_policy: { 1: { timeout_action: "DELAY" } } },
  parameters: { k: { string_value: "v" } },
};

const model = {
  name: "m",
  maxBatchSize: 4,
  inputs: [{ name: "a", dtype: "FP32", shape: [-1, -1] }],
} as never as ModelInfo;
const otherTypes = [
  { name: "s", datatype: "BYTES", shape: [2], data: ["ab", ""] },
  { name: "i", datatype: "INT64", shape: [2, 1], data: [[1], [-2]] },
  { name: "t", datatype: "BOOL", shape: [], data: [true] },
];
const withText = { ...REQUEST, inputs: { ...REQUEST.inputs, s: fromValues("BYTES", [2], ["ab", ""]) } };
const binary = encodeHttpRequest(withText);
const binaryBody = Buffer.concat(binary.chunks);
const binaryTail = binaryBody.subarray(binary.headerLength);

/** For what a library reads before our parser does. grpc-js answers such a failure with a status. */
function readFirst<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (cause) {
    throw invalidArgument("unreadable", { cause });
  }
}

export const targets: Targets = {
  "HTTP JSON": ofJson([JSON_REQUEST, { inputs: otherTypes }], (body) =>
    decodeHttpRequest(body, undefined, model),
  ),
  "HTTP binary": ofBytes([binaryBody], (body) => decodeHttpRequest(body, `${binary.headerLength}`, model)),
  "HTTP binary's header": ofJson(
    [JSON.parse(binaryBody.toString("utf8", 0, binary.headerLength))],
    (header) => decodeHttpRequest(Buffer.concat([header, binaryTail]), `${header.length}`, model),
  ),
  "HTTP response": ofJson([{ model_name: "m", outputs: otherTypes }], (body) =>
    decodeHttpResponse(body, undefined),
  ),
  gRPC: ofBytes([serializeGrpc(withText), TYPED_GRPC_REQUEST], (bytes) =>
    decodeGrpcRequest(readFirst(() => inferenceService.ModelInfer.requestDeserialize(bytes))),
  ),
  "config.pbtxt": ofBytes(
    [readFileSync(join(repositoryRoot, "examples/models/add_sub/config.pbtxt")), RICH_CONFIG],
    (text) => ModelConfigParser.fromText(text.toString()),
  ),
  "config as JSON": ofJson([JSON_CONFIG], (text) =>
    ModelConfigParser.fromDict(readFirst(() => JSON.parse(`${text}`))),
  ),
};
