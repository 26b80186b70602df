import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import { fromNpy, fromValues, Tensor, toValues } from "@pollen-ml/tensor-serialization";
import { parseJson, type TensorLike, type TensorSpec } from "@pollen-ml/triton-bridge";

const INLINE_JSON = /^\s*(?:[[{"]|(?:true|false|NaN|-?Infinity|-?\d[\d.eE+-]*)$)/;
const NPY_FIRST_BYTE = 0x93;

type NamedInput = readonly [name: string, value: unknown];

/** The inputs that the command's arguments give, by name. */
export async function readInputs(
  args: readonly string[],
  specs: readonly TensorSpec[],
): Promise<Record<string, TensorLike>> {
  const named: NamedInput[] = [];
  const unnamed: unknown[] = [];
  for (const argument of args) {
    const [, name, source] = (!INLINE_JSON.test(argument) && argument.match(/^([^=]+)=(.*)$/s)) || [];
    const value = await readValue(source ?? argument);
    if (name) named.push([name, value]);
    else if (isObject(value)) named.push(...namedInputs(value));
    else unnamed.push(value);
  }
  const free = specs.filter((spec) => !named.some(([name]) => name === spec.name));
  if (unnamed.length > free.length) {
    const names = specs.map(({ name }) => `'${name}'`).join(", ");
    throw invalidArgument(`got ${named.length + unnamed.length} inputs, but the model takes ${names}`);
  }
  named.push(...unnamed.map((value, index) => [free[index].name, value] as const));

  const inputs = new Map<string, TensorLike>();
  for (const [name, value] of named) {
    if (inputs.has(name)) throw invalidArgument(`input '${name}' is given twice`);
    const spec = specs.find((each) => each.name === name);
    inputs.set(name, spec ? withModelType(value, spec) : (value as TensorLike));
  }
  return Object.fromEntries(inputs);
}

async function readValue(source: string): Promise<unknown> {
  const isInline = INLINE_JSON.test(source);
  try {
    const bytes = isInline
      ? Buffer.from(source)
      : await (source === "-" ? buffer(process.stdin) : readFile(source));
    if (bytes[0] === NPY_FIRST_BYTE || source.endsWith(".npy")) return fromNpy(bytes);
    return parseJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (cause) {
    const isMissing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    const problem = isMissing
      ? "there is no such file; write text as JSON, as in '\"some text\"'"
      : messageOf(cause);
    throw invalidArgument(
      `cannot read ${source === "-" ? "standard input" : `'${source.slice(0, 80)}'`}: ${problem}`,
      { cause },
    );
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Tensor);
}

function namedInputs(object: Record<string, unknown>): NamedInput[] {
  const { inputs, id: _, ...others } = object;
  if (!Array.isArray(inputs) || !inputs.some(isObject)) return Object.entries(object);
  const [other] = Object.keys(others);
  if (other)
    throw invalidArgument(
      `only a request's 'inputs' are read, but it has '${other}'; use --output and --parameter`,
    );
  return inputs.map((entry) => [String(entry?.name), entry]);
}

/** numpy's default types are 64 bits wide and models' seldom are, so arrays are converted as JSON is. */
function withModelType(value: unknown, { name, dtype }: TensorSpec): TensorLike {
  try {
    if (value instanceof Tensor)
      return value.dtype === dtype ? value : fromValues(dtype, value.shape, toValues(value));
    if (!isObject(value)) return value as TensorLike;
    if (!Array.isArray(value.shape) || !Array.isArray(value.data))
      throw new Error("expected 'shape' and 'data' lists");
    return fromValues(dtype, value.shape, value.data.flat(value.shape.length));
  } catch (cause) {
    throw invalidArgument(`input '${name}': ${messageOf(cause)}`, { cause });
  }
}
