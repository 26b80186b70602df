import { type ErrorCode, invalidArgument, PollenError } from "@pollen-ml/core";
import type { Parameters, ParameterValue } from "@pollen-ml/model-runtime";
import type { RequestDraft, SharedSlice, WireRequest } from "./messages.js";
import { type Role, type TensorHeader, tensorError } from "./tensors.js";

const EMPTY_FINAL_RESPONSE = "triton_enable_empty_final_response";

/**
 * Moves the parameters that the protocol reserves into their own fields, and leaves the rest to the model.
 * `wrongType` is the code for a reserved one of the wrong type, on which Triton's two protocols differ.
 */
export function readRequestParameters(
  request: RequestDraft,
  parameters: Parameters,
  wrongType: ErrorCode,
): void {
  let custom: Record<string, ParameterValue> | undefined;
  let sequenceId: string | number | bigint = 0;
  let start = false;
  let end = false;
  for (const key in parameters) {
    const value = parameters[key];
    switch (key) {
      case "binary_data_output":
        request.binaryOutputs = flag(key, value, wrongType);
        break;
      case EMPTY_FINAL_RESPONSE:
        request.emptyFinalResponse = flag(key, value, wrongType);
        break;
      case "priority":
        request.priority = Number(count(key, value, wrongType));
        break;
      case "timeout":
        request.timeoutMicros = Number(count(key, value, wrongType)) || undefined;
        break;
      case "sequence_id":
        sequenceId = typeof value === "string" ? value : count(key, value, wrongType);
        break;
      case "sequence_start":
        start = flag(key, value, wrongType);
        break;
      case "sequence_end":
        end = flag(key, value, wrongType);
        break;
      default:
        if (key.startsWith("triton_")) {
          throw invalidArgument(`parameter '${key}': names that start with 'triton_' are reserved`);
        }
        custom ??= {};
        custom[key] = value;
    }
  }
  request.parameters = custom;
  if (sequenceId) request.sequence = { id: sequenceId, start, end };
}

/** The reverse of `readRequestParameters`. Undefined when there are none. */
export function writeRequestParameters(request: WireRequest): Parameters | undefined {
  const { parameters, priority, timeoutMicros, sequence, binaryOutputs, emptyFinalResponse } = request;
  if (!(priority || timeoutMicros || sequence || binaryOutputs || emptyFinalResponse)) return parameters;
  const all = { ...parameters };
  if (binaryOutputs) all.binary_data_output = true;
  if (emptyFinalResponse) all[EMPTY_FINAL_RESPONSE] = true;
  if (priority) all.priority = priority;
  if (timeoutMicros) all.timeout = timeoutMicros;
  if (sequence) {
    all.sequence_id = sequence.id;
    all.sequence_start = sequence.start;
    all.sequence_end = sequence.end;
  }
  return all;
}

export function addRequestedOutput(
  request: RequestDraft,
  name: string,
  parameters: Parameters | undefined,
  wrongType: ErrorCode,
): void {
  request.outputs ??= [];
  (request.outputs as string[]).push(name);
  if (!parameters) return;
  const { classification, shared_memory_region: region, binary_data: binary } = parameters;
  if (classification !== undefined && count("classification", classification, wrongType))
    request.extended = true;
  if (region !== undefined) {
    request.extended = true;
    if (classification || binary) {
      throw tensorError(
        { role: "output", name },
        "shared memory goes with neither classification nor binary_data",
      );
    }
  }
  request.outputParameters ??= {};
  (request.outputParameters as Record<string, Parameters>)[name] = parameters;
}

/** Where a tensor's parameters put it in shared memory, if they do. */
export function sharedSlice(role: Role, name: string, parameters: Parameters): SharedSlice | undefined {
  const {
    shared_memory_region: region,
    shared_memory_offset: offset = 0,
    shared_memory_byte_size: byteSize,
  } = parameters;
  if (region === undefined) return undefined;
  if (typeof region === "string" && isSize(offset) && isSize(byteSize)) return { region, offset, byteSize };
  throw tensorError(
    { role, name },
    "expected a name in shared_memory_region, and byte counts in shared_memory_byte_size and shared_memory_offset",
  );
}

export function addSharedInput(request: RequestDraft, header: TensorHeader, slice: SharedSlice): void {
  request.sharedInputs ??= [];
  (request.sharedInputs as object[]).push({ header, slice });
  request.extended = true;
}

export function isSize(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function checkParameterValue(key: string, value: unknown): asserts value is ParameterValue {
  const type = typeof value;
  if (type !== "boolean" && type !== "number" && type !== "bigint" && type !== "string") {
    throw invalidArgument(`parameter '${key}': expected a boolean, number or string, got ${describe(value)}`);
  }
  if (type === "bigint" && ((value as bigint) < -(2n ** 63n) || (value as bigint) >= 2n ** 64n)) {
    throw invalidArgument(`parameter '${key}': expected an integer that fits 64 bits, got ${value}`);
  }
}

/** A short account of a value for an error message. */
export function describe(value: unknown): string {
  if (value === undefined) return "nothing";
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (typeof value === "object" && value) return Array.isArray(value) ? "a list" : "an object";
  return String(value);
}

function flag(key: string, value: ParameterValue, code: ErrorCode): boolean {
  if (typeof value === "boolean") return value;
  throw new PollenError(code, `parameter '${key}': expected true or false, got ${describe(value)}`);
}

function count(key: string, value: ParameterValue, code: ErrorCode): number | bigint {
  const whole = value as number | bigint;
  if ((typeof value === "bigint" || Number.isInteger(value)) && whole >= 0) return whole;
  throw new PollenError(code, `parameter '${key}': expected a non-negative integer, got ${describe(value)}`);
}
