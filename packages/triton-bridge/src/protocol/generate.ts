import {
  type InferResponse,
  type ModelInfo,
  type ParameterValue,
  specNamed,
  type TensorInfo,
} from "@pollen-ml/model-runtime";
import { formatShape, fromValues, type Shape, type Tensor } from "@pollen-ml/tensor-serialization";
import { expectObject, idField, type JsonObject, MALFORMED } from "./http-body.js";
import { refuseHalfFloats } from "./http-tensors.js";
import { stringifyElements } from "./json.js";
import { draftRequest, type ModelId, type WireRequest } from "./messages.js";
import { checkParameterValue, readRequestParameters } from "./parameters.js";
import { tensorError } from "./tensors.js";

// Triton's generate extension: plain JSON, in which keys that name inputs are tensors and the rest parameters.

export function decodeGenerateRequest(json: JsonObject, { inputs: specs }: ModelInfo): WireRequest {
  const inputs: Record<string, Tensor> = {};
  const parameters: Record<string, ParameterValue> = {};
  let id: string | undefined;
  function read(fields: JsonObject, isTop: boolean): void {
    for (const [key, value] of Object.entries(fields)) {
      const spec = specNamed(specs, key);
      if (spec) inputs[key] = readInput(spec, value);
      else if (isTop && key === "parameters") read(expectObject("'parameters'", value), false);
      else if (isTop && key === "id" && typeof value === "string") id = value;
      else {
        checkParameterValue(key, value);
        parameters[key] = value;
      }
    }
  }
  read(json, true);
  const request = draftRequest(id);
  request.inputs = inputs;
  readRequestParameters(request, parameters, MALFORMED);
  return request;
}

export function encodeGenerateResponse(
  model: ModelId,
  request: WireRequest,
  response: InferResponse,
): string {
  const { outputs, parameters = {} } = response;
  let json = `{${idField(request.id)}"model_name":${JSON.stringify(model.name)},"model_version":${JSON.stringify(model.version)}`;
  for (const [key, value] of Object.entries(parameters)) {
    if (Object.hasOwn(outputs, key)) continue;
    json += `,${JSON.stringify(key)}:${typeof value === "string" ? JSON.stringify(value) : value}`;
  }
  for (const [name, tensor] of Object.entries(outputs)) {
    refuseHalfFloats("output", name, tensor.dtype);
    const list = stringifyElements(tensor);
    json += `,${JSON.stringify(name)}:${tensor.data.length === 1 ? list.slice(1, -1) : list}`;
  }
  return `${json}}`;
}

function readInput({ name, dtype, shape }: TensorInfo, value: unknown): Tensor {
  refuseHalfFloats("input", name, dtype);
  const values = Array.isArray(value) ? value : [value];
  const filled = fillShape(shape, values.length);
  if (!filled) {
    throw tensorError(
      { role: "input", name },
      `${values.length} values do not fill shape ${formatShape(shape)}`,
    );
  }
  try {
    return fromValues(dtype, filled, values);
  } catch (error) {
    throw tensorError({ role: "input", name }, error, MALFORMED);
  }
}

/** The last free dimension takes the elements, and the other free ones are 1. */
function fillShape(declared: Shape, count: number): Shape | undefined {
  const rest = declared.reduce((left, size) => (size < 0 ? left : left / size), count);
  const free = declared.lastIndexOf(-1);
  if (free < 0 ? rest !== 1 : !Number.isInteger(rest)) return undefined;
  return declared.map((size, axis) => (axis === free ? rest : Math.abs(size)));
}
