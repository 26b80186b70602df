import { checkLimit, type Limit } from "@pollen-ml/core";
import { type Tensor, toValues } from "@pollen-ml/tensor-serialization";

// Triton's JSON has bare NaN and Infinity, and integers of 64 bits, all of which JSON.parse refuses or rounds.

const MAX_JSON_DEPTH: Limit = { name: "MAX_JSON_DEPTH", max: 100, unit: "levels of nesting" };
const MAY_HOLD_SPECIAL_NUMBERS = /(?:^|[\s,:[])-?(?:\d{16}|NaN|Inf)/;
// The closing quote is optional so that an unterminated string is scanned only once.
const STRING_OR_SPECIAL_NUMBER =
  /"[^"\\]*(?:\\.[^"\\]*)*"?|(?<=^|[\s,:[])-?(?:[1-9]\d{15,19}(?![\d.eE])|NaN|Inf(?:inity)?)/g;
const MARKER = "$number";

/** Parses Triton's JSON. Integers past 2^53 become bigints. */
export function parseJson(text: string): unknown {
  if (!MAY_HOLD_SPECIAL_NUMBERS.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_SPECIAL_NUMBER, (token) =>
    token[0] === '"' ? token : `{"${MARKER}":"${token}"}`,
  );
  return restoreNumbers(JSON.parse(marked), 0);
}

function restoreNumbers(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null) return value;
  checkLimit("the JSON", depth, MAX_JSON_DEPTH);
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) value[i] = restoreNumbers(value[i], depth + 1);
    return value;
  }
  const object = value as Record<string, unknown>;
  const token = object[MARKER];
  if (typeof token === "string" && token.length <= 21) return specialNumber(token);
  for (const key in object) object[key] = restoreNumbers(object[key], depth + 1);
  return object;
}

function specialNumber(token: string): number | bigint {
  if (token.endsWith("NaN")) return Number.NaN;
  if (token.includes("Inf")) return token[0] === "-" ? -Infinity : Infinity;
  return Number.isSafeInteger(Number(token)) ? Number(token) : BigInt(token);
}

/** A tensor's elements as a flat list in Triton's JSON. */
export function stringifyElements(tensor: Tensor): string {
  const { dtype, data } = tensor;
  if (dtype === "INT64" || dtype === "UINT64") return `[${data.join(",")}]`;
  const values = toValues(tensor);
  if (values.every(survivesStringify)) return JSON.stringify(values);
  return `[${values.map((value) => (Object.is(value, -0) ? "-0.0" : value)).join(",")}]`;
}

function survivesStringify(value: unknown): boolean {
  return typeof value !== "number" || (Number.isFinite(value) && !Object.is(value, -0));
}
