import type { Attribute, OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { Shape } from "@pollen-ml/tensor-serialization";
import type { Checkpoint } from "../files/checkpoint.js";
import { multiplyQuantized, type QuantizedRows, quantizeRows } from "./int8.js";

export type Precision = "fp32" | "int8";

interface ActivationOperator {
  readonly operator: string;
  readonly attributes?: Readonly<Record<string, Attribute>>;
  /** The least value that it gives, where that is near zero. */
  readonly floor?: number;
}

const TANH_GELU = { operator: "Gelu", attributes: { approximate: "tanh" }, floor: -0.171 };

/** By their names in `config.json`. */
export const ACTIVATIONS = {
  gelu: { operator: "Gelu", floor: -0.171 },
  gelu_new: TANH_GELU,
  gelu_pytorch_tanh: TANH_GELU,
  relu: { operator: "Relu", floor: 0 },
  tanh: { operator: "Tanh" },
} satisfies Record<string, ActivationOperator>;
export type Activation = keyof typeof ACTIVATIONS;

/**
 * Adds PyTorch's layers to a graph, with weights from a checkpoint. They work on [rows, features], and use
 * plain operators: on a CPU the fused `SkipLayerNormalization` and `BiasGelu` are slower.
 */
export class Layers {
  readonly #graph: OnnxGraph;
  readonly #checkpoint: Checkpoint;
  readonly #precision: Precision;
  readonly #floors = new Map<string, number | undefined>();
  readonly #quantized = new Map<string, QuantizedRows>();

  constructor(graph: OnnxGraph, checkpoint: Checkpoint, precision: Precision) {
    this.#graph = graph;
    this.#checkpoint = checkpoint;
    this.#precision = precision;
  }

  async embedding(name: string, indices: string, shape: Shape): Promise<string> {
    return this.#graph.node("Gather", [await this.#weight(`${name}.weight`, shape), indices]);
  }

  async linear(name: string, rows: string, inputs: number, outputs: number): Promise<string> {
    const graph = this.#graph;
    const bias = await this.#weight(`${name}.bias`, [outputs]);
    const weightName = `${name}.weight`;
    const weight = await this.#checkpoint.read(weightName, [outputs, inputs]);
    if (this.#precision === "fp32") {
      return graph.node("Gemm", [rows, graph.initializer(weightName, weight), bias], { transB: 1 });
    }
    const quantized = this.#quantized.get(rows) ?? quantizeRows(graph, rows, this.#floors.get(rows));
    this.#quantized.set(rows, quantized);
    return graph.node("Add", [multiplyQuantized(graph, quantized, weightName, weight), bias]);
  }

  async layerNorm(name: string, rows: string, width: number, epsilon: number): Promise<string> {
    // Checkpoints converted from TensorFlow keep its names.
    const isConverted = await this.#checkpoint.has(`${name}.gamma`);
    const [scale, shift] = isConverted ? ["gamma", "beta"] : ["weight", "bias"];
    const weights = [
      await this.#weight(`${name}.${scale}`, [width]),
      await this.#weight(`${name}.${shift}`, [width]),
    ];
    return this.#graph.node("LayerNormalization", [rows, ...weights], { epsilon: { float: epsilon } });
  }

  activation(kind: Activation, rows: string): string {
    const { operator, attributes, floor }: ActivationOperator = ACTIVATIONS[kind];
    const result = this.#graph.node(operator, [rows], attributes);
    this.#floors.set(result, floor);
    return result;
  }

  async #weight(name: string, shape: Shape): Promise<string> {
    return this.#graph.initializer(name, await this.#checkpoint.read(name, shape));
  }
}
