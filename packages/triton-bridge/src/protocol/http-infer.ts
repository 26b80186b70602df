import { invalidArgument } from "@pollen-ml/core";
import type { ModelInfo, Tensors } from "@pollen-ml/model-runtime";
import { ARRAY_TYPES, elementCount, formatShape, Tensor } from "@pollen-ml/tensor-serialization";
import {
  expectList,
  expectObject,
  expectString,
  type HttpBody,
  idField,
  joinBody,
  jsonLengthOf,
  MALFORMED,
  parametersField,
  parseHeader,
  readParameters,
} from "./http-body.js";
import { readTensors, writeSharedTensor, writeTensor } from "./http-tensors.js";
import {
  draftRequest,
  type ModelId,
  type ServedResponse,
  type WireRequest,
  type WireResponse,
} from "./messages.js";
import { addRequestedOutput, readRequestParameters, writeRequestParameters } from "./parameters.js";
import { readRaw, type TensorHeader, tensorError } from "./tensors.js";

export function encodeHttpRequest(request: WireRequest, { binaryInputs = true } = {}): HttpBody {
  const binary: Uint8Array[] = [];
  let inputs = "";
  for (const name in request.inputs) {
    inputs +=
      (inputs && ",") + writeTensor("input", name, request.inputs[name], binaryInputs ? binary : undefined);
  }
  // Triton reads `binary_data_output` only when no outputs are named.
  const outputs = request.outputs?.map((name) => {
    const given = request.outputParameters?.[name];
    return `{${parametersField(request.binaryOutputs ? { binary_data: true, ...given } : given)}"name":${JSON.stringify(name)}}`;
  });
  const fields = idField(request.id) + parametersField(writeRequestParameters(request));
  return joinBody(
    `{${fields}"inputs":[${inputs}]${outputs ? `,"outputs":[${outputs.join(",")}]` : ""}}`,
    binary,
  );
}

/**
 * Reads an uncompressed body, which the tensors view. `headerLength` is the value of `HEADER_LENGTH`.
 * The model is consulted only for a body without JSON; checking inputs against it is the model's job.
 */
export function decodeHttpRequest(
  body: Buffer,
  headerLength: string | undefined,
  model: ModelInfo,
): WireRequest {
  const jsonLength = jsonLengthOf(body, headerLength);
  if (jsonLength === 0) {
    const request = draftRequest(undefined);
    request.inputs = readSoleInput(body, model);
    request.binaryOutputs = true;
    return request;
  }
  const json = parseHeader(body, jsonLength);
  const request = draftRequest(expectString("'id'", json.id ?? ""));
  request.inputs = readTensors("input", expectList("'inputs'", json.inputs), body, jsonLength, request);
  const parameters = readParameters(json.parameters);
  if (parameters) readRequestParameters(request, parameters, MALFORMED);
  for (const item of expectList("'outputs'", json.outputs ?? [])) {
    const output = expectObject("output", item);
    addRequestedOutput(
      request,
      expectString("an output's 'name'", output.name),
      readParameters(output.parameters),
      MALFORMED,
    );
  }
  return request;
}

/** Writes every output of `response`, each in the form that `request` asked for. */
export function encodeHttpResponse(model: ModelId, request: WireRequest, response: ServedResponse): HttpBody {
  const binary: Uint8Array[] = [];
  let outputs = "";
  for (const name in response.outputs) {
    const isBinary = request.outputParameters?.[name]?.binary_data ?? request.binaryOutputs;
    if (outputs) outputs += ",";
    if (response.sharedOutputs?.has(name)) outputs += writeSharedTensor(name, response.outputs[name]);
    else outputs += writeTensor("output", name, response.outputs[name], isBinary ? binary : undefined);
  }
  const source = `"model_name":${JSON.stringify(model.name)},"model_version":${JSON.stringify(model.version)},`;
  return joinBody(
    `{${idField(request.id)}${source}${parametersField(response.parameters)}"outputs":[${outputs}]}`,
    binary,
  );
}

export function decodeHttpResponse(body: Buffer, headerLength: string | undefined): WireResponse {
  const jsonLength = jsonLengthOf(body, headerLength);
  const json = parseHeader(body, jsonLength);
  return {
    modelName: expectString("'model_name'", json.model_name),
    modelVersion: expectString("'model_version'", json.model_version ?? ""),
    id: expectString("'id'", json.id ?? ""),
    parameters: readParameters(json.parameters),
    outputs: readTensors("output", expectList("'outputs'", json.outputs ?? []), body, jsonLength),
  };
}

/** A body without JSON is one row of the model's only input, whose free dimension follows from the size. */
function readSoleInput(body: Buffer, { name: modelName, inputs, maxBatchSize }: ModelInfo): Tensors {
  if (inputs.length !== 1) {
    throw invalidArgument(
      `a body without JSON needs a model with 1 input, but '${modelName}' has ${inputs.length}`,
    );
  }
  const [{ name, dtype, shape: declared }] = inputs;
  const shape = declared.map((size, axis) => (axis === 0 && maxBatchSize > 0 ? 1 : size));
  const header: TensorHeader = { role: "input", name, dtype, shape };
  const free = shape.indexOf(-1);
  if (free >= 0) shape[free] = 1;
  if (shape.includes(-1) || (dtype === "BYTES" && elementCount(shape) !== 1)) {
    throw tensorError(header, `cannot work out shape ${formatShape(declared)} from a body without JSON`);
  }
  if (dtype === "BYTES") return { [name]: new Tensor(dtype, shape, [body]) };
  const step = elementCount(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
  if (free >= 0) shape[free] = Math.ceil(body.length / step);
  return { [name]: readRaw(header, body) };
}
