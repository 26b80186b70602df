import { type ErrorCode, invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import type { Parameters } from "@pollen-ml/model-runtime";
import { ALIGNMENT, JOIN_BELOW_BYTES } from "./chunks.js";
import { parseJson } from "./json.js";
import { checkParameterValue, describe } from "./parameters.js";

/** The HTTP header that says how many bytes of a body are JSON. Binary tensors follow them. */
export const HEADER_LENGTH = "inference-header-content-length";

/** Triton answers 500, not 400, to JSON that does not parse or has the wrong structure. */
export const MALFORMED: ErrorCode = "INTERNAL";

export interface HttpBody {
  /** Write these in order. A small body is one chunk; large tensors are viewed, not copied. */
  readonly chunks: readonly Uint8Array[];
  readonly byteLength: number;
  /** The value for `HEADER_LENGTH`. Undefined when the body is all JSON. */
  readonly headerLength: number | undefined;
}

export type JsonObject = Readonly<Record<string, unknown>>;

export function joinBody(json: string, tensors: readonly Uint8Array[]): HttpBody {
  if (tensors.length === 0) {
    const chunk = Buffer.from(json);
    return { chunks: [chunk], byteLength: chunk.length, headerLength: undefined };
  }
  // Trailing spaces align the first tensor, so that the receiver can view it in place.
  const jsonLength = Buffer.byteLength(json);
  const headerLength = Math.ceil(jsonLength / ALIGNMENT) * ALIGNMENT;
  let byteLength = headerLength;
  for (const tensor of tensors) byteLength += tensor.length;

  const joined = byteLength < JOIN_BELOW_BYTES;
  const first = Buffer.allocUnsafe(joined ? byteLength : headerLength);
  let offset = first.write(json);
  while (offset < headerLength) first[offset++] = 0x20;
  if (!joined) return { chunks: [first, ...tensors], byteLength, headerLength };
  for (const tensor of tensors) {
    first.set(tensor, offset);
    offset += tensor.length;
  }
  return { chunks: [first], byteLength, headerLength };
}

/** The number of JSON bytes in a body, given the value of `HEADER_LENGTH`. */
export function jsonLengthOf(body: Buffer, headerLength: string | undefined): number {
  if (headerLength === undefined) return body.length;
  const length = Number(headerLength);
  if (Number.isInteger(length) && length >= 0 && length <= body.length) return length;
  throw invalidArgument(
    `Inference-Header-Content-Length: expected 0 to ${body.length}, the size of the body, got ${describe(headerLength)}`,
  );
}

export function parseHeader(body: Buffer, length: number): JsonObject {
  const start = body[0] === 0xef && body[1] === 0xbb && body[2] === 0xbf ? 3 : 0;
  let json: unknown;
  try {
    json = parseJson(body.toString("utf8", start, length));
  } catch (error) {
    throw new PollenError(MALFORMED, `the body is not valid JSON: ${messageOf(error)}`);
  }
  return expectObject("the body", json);
}

export function malformed(subject: string, expected: string, value: unknown): PollenError {
  return new PollenError(MALFORMED, `${subject}: expected ${expected}, got ${describe(value)}`);
}

export function expectObject(subject: string, value: unknown): JsonObject {
  if (typeof value === "object" && value && !Array.isArray(value)) return value as JsonObject;
  throw malformed(subject, "an object", value);
}

export function expectList(subject: string, value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  throw malformed(subject, "a list", value);
}

export function expectString(subject: string, value: unknown): string {
  if (typeof value === "string") return value;
  throw malformed(subject, "a string", value);
}

export function readParameters(value: unknown): Parameters | undefined {
  if (value === undefined || value === null) return undefined;
  const parameters = expectObject("'parameters'", value);
  for (const key in parameters) checkParameterValue(key, parameters[key]);
  return parameters as Parameters;
}

/** `"parameters":{...},` or nothing. */
export function parametersField(parameters: Parameters | undefined): string {
  let entries = "";
  for (const key in parameters) {
    const value = parameters[key];
    checkParameterValue(key, value);
    entries += `${entries && ","}${JSON.stringify(key)}:${typeof value === "string" ? JSON.stringify(value) : value}`;
  }
  return entries && `"parameters":{${entries}},`;
}

/** `"id":"...",` or nothing. */
export function idField(id: string | undefined): string {
  return id ? `"id":${JSON.stringify(id)},` : "";
}
