import { writeFile } from "node:fs/promises";
import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import { type DType, type FixedDType, fromValues, Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import {
  type Attribute,
  attributeMessage,
  type Dimension,
  type ExternalTensor,
  entryMessages,
  tensorMessage,
  valueInfoMessage,
} from "./messages.js";
import { ModelMessage } from "./schema.js";
import { WeightFile } from "./weight-file.js";

export interface OnnxGraphOptions {
  /** The version of the standard operator set. Default: 20. */
  readonly opset?: number;
  readonly metadata?: Readonly<Record<string, string>>;
}

export interface SaveOptions {
  /** Writes large weights to `<path>_data`, which a model over 2 GB needs. */
  readonly externalData?: boolean;
  readonly signal?: AbortSignal;
}

type Attributes = Readonly<Record<string, Attribute>>;
type Initializers = Map<string, Tensor | ExternalTensor>;

const IR_VERSION = 10;
const INLINE_WEIGHTS: Limit = {
  name: "protobuf; save with externalData",
  max: 2 ** 31 - 2 ** 24,
  unit: "bytes",
};
// Shape inference reads small constants, and only finds them inline.
const MIN_EXTERNAL_BYTES = 1024;

/** Builds an ONNX model. Values are named by strings, which each method returns for the next to use. */
export class OnnxGraph {
  readonly #name: string;
  readonly #metadata: Readonly<Record<string, string>>;
  readonly #opsets: Map<string, number>;
  readonly #inputs: object[] = [];
  readonly #outputs: object[] = [];
  readonly #nodes: object[] = [];
  readonly #initializers: Initializers = new Map();
  readonly #values = new Set<string>();

  constructor(name: string, { opset = 20, metadata = {} }: OnnxGraphOptions = {}) {
    this.#name = name;
    this.#metadata = metadata;
    this.#opsets = new Map([["", opset]]);
  }

  input(name: string, dtype: DType, shape: readonly Dimension[]): string {
    this.#inputs.push(valueInfoMessage(this.#define(name), dtype, shape));
    return name;
  }

  /** Exposes `value` as the output `name`. */
  output(name: string, dtype: DType, shape: readonly Dimension[], value: string = name): void {
    if (value === name) this.#checkDefined(name, "the graph's outputs");
    else this.nodeWithOutputs("Identity", [value], [name]);
    this.#outputs.push(valueInfoMessage(name, dtype, shape));
  }

  /** Exposes a value whose type the runtime infers, such as a sequence. */
  inferredOutput(name: string): void {
    this.#checkDefined(name, "the graph's outputs");
    this.#outputs.push({ name });
  }

  initializer(name: string, tensor: Tensor | ExternalTensor): string {
    this.#initializers.set(this.#define(name), tensor);
    return name;
  }

  /** Makes an input optional. */
  defaultValue(input: string, tensor: Tensor): void {
    this.#checkDefined(input, "a default value");
    this.#initializers.set(input, tensor);
  }

  /** An unnamed initializer: a scalar, or a vector when given a list. */
  constant(dtype: DType, value: number | readonly number[]): string {
    const tensor =
      typeof value === "number" ? fromValues(dtype, [], [value]) : fromValues(dtype, [value.length], value);
    return this.initializer(`constant/${this.#initializers.size}`, tensor);
  }

  /**
   * Adds an operator with one output, and returns that. Another domain is a prefix, as in
   * `com.microsoft.BiasGelu`, and "" leaves out an optional input.
   */
  node(operator: string, inputs: readonly string[], attributes?: Attributes): string {
    return this.nodeWithOutputs(operator, inputs, 1, attributes)[0];
  }

  /** Adds an operator with a number of outputs, or with outputs of the given names. */
  nodeWithOutputs(
    operator: string,
    inputs: readonly string[],
    outputs: number | readonly string[],
    attributes: Attributes = {},
  ): readonly string[] {
    const dot = operator.lastIndexOf(".");
    const domain = operator.slice(0, Math.max(dot, 0));
    const opType = operator.slice(dot + 1);
    const name = `${opType}/${this.#nodes.length}`;
    const output =
      typeof outputs === "number" ? Array.from({ length: outputs }, (_, i) => `${name}/${i}`) : outputs;
    const attribute = Object.entries(attributes).map(([key, value]) => attributeMessage(key, value));
    for (const value of inputs) if (value) this.#checkDefined(value, opType);
    for (const value of output) if (value) this.#define(value);
    if (!this.#opsets.has(domain)) this.#opsets.set(domain, 1);
    this.#nodes.push({ name, opType, domain, input: inputs, output, attribute });
    return output;
  }

  /** The contents of an `.onnx` file. */
  toBytes(): Uint8Array {
    return this.#encode(this.#initializers);
  }

  async save(path: string, { externalData = false, signal }: SaveOptions = {}): Promise<void> {
    const initializers = externalData ? await this.#saveWeights(`${path}_data`, signal) : this.#initializers;
    await writeFile(path, this.#encode(initializers), { signal });
  }

  async #saveWeights(path: string, signal?: AbortSignal): Promise<Initializers> {
    const initializers = new Map(this.#initializers);
    const file = await WeightFile.create(path);
    try {
      for (const [name, tensor] of initializers) {
        if (inlineBytes(tensor) < MIN_EXTERNAL_BYTES) continue;
        signal?.throwIfAborted();
        const slot = file.reserve(tensor.dtype as FixedDType, tensor.shape);
        await slot.append(toRaw(tensor as Tensor));
        initializers.set(name, slot.tensor);
      }
    } finally {
      await file.close();
    }
    return initializers;
  }

  #encode(initializers: Initializers): Uint8Array {
    const weights = [...initializers.values()].reduce((sum, tensor) => sum + inlineBytes(tensor), 0);
    checkLimit(`graph '${this.#name}'`, weights, INLINE_WEIGHTS);
    return ModelMessage.encode({
      irVersion: IR_VERSION,
      producerName: "pollen",
      opsetImport: Array.from(this.#opsets, ([domain, version]) => ({ domain, version })),
      metadataProps: entryMessages(this.#metadata),
      graph: {
        name: this.#name,
        input: this.#inputs,
        output: this.#outputs,
        node: this.#nodes,
        initializer: Array.from(initializers, ([name, tensor]) => tensorMessage(name, tensor)),
      },
    }).finish();
  }

  #define(value: string): string {
    if (this.#values.has(value))
      throw invalidArgument(`graph '${this.#name}' already has a value '${value}'`);
    this.#values.add(value);
    return value;
  }

  #checkDefined(value: string, user: string): void {
    if (!this.#values.has(value))
      throw invalidArgument(`graph '${this.#name}' has no value '${value}' for ${user}`);
  }
}

function inlineBytes(tensor: Tensor | ExternalTensor): number {
  return tensor instanceof Tensor && !Array.isArray(tensor.data) ? tensor.data.byteLength : 0;
}
