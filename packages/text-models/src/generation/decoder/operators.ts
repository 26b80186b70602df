import { ONNX_TYPES, type OnnxGraph, type WeightFile } from "@pollen-ml/model-runtime/onnx-graph";
import { concatenate, pad, type Tensor, type TypedArray, toFloat32 } from "@pollen-ml/tensor-serialization";
import type { Checkpoint } from "../../files/checkpoint.js";
import type { WeightPrecision } from "./layers.js";
import { quantizeTo4Bits, quantizeTo8Bits } from "./quantize.js";

export interface Linear {
  /** The modules whose outputs are joined, and the width of each. */
  readonly modules: readonly (readonly [name: string, outputs: number])[];
  readonly inputs: number;
  readonly bias: boolean;
  readonly precision: WeightPrecision;
}

/** Lets the kernel round its other operand to 8 bits as well, and multiply in integers. */
const INTEGER_ACCURACY = 4;
/** The weights that share a scale. Each block costs the kernel time, but 4 bits lose too much in larger ones. */
const BLOCK_SIZES = { 4: 64, 8: 128 };
const TABLE_ROWS = 4096;

/** Adds the operators that have weights to a graph, and their weights to its file. */
export class Operators {
  readonly #graph: OnnxGraph;
  readonly #checkpoint: Checkpoint;
  readonly #file: WeightFile;
  readonly #signal: AbortSignal | undefined;

  constructor(graph: OnnxGraph, checkpoint: Checkpoint, file: WeightFile, signal?: AbortSignal) {
    this.#graph = graph;
    this.#checkpoint = checkpoint;
    this.#file = file;
    this.#signal = signal;
  }

  vector(name: string, length: number): Promise<Tensor<"FP32">> {
    return this.#checkpoint.read(name, [length]);
  }

  /** The table keeps its own type and is mapped from disk, so only the rows in use take memory. */
  async lookUp(ids: string, name: string, shape: readonly number[]): Promise<string> {
    const weight = await this.#checkpoint.find(name, shape);
    const slot = this.#file.reserve(weight.dtype, shape);
    for await (const part of weight.parts()) await slot.append(part.data as TypedArray);
    const rows = this.#graph.node("Gather", [this.#graph.initializer("embeddings", slot.tensor), ids]);
    return this.#graph.node("Cast", [rows], { to: ONNX_TYPES.FP32 });
  }

  /** The cosine or sine of each frequency at each position. */
  async angles(kind: "cos" | "sin", frequencies: readonly number[], positions: number): Promise<string> {
    const pairs = frequencies.length;
    const slot = this.#file.reserve("FP32", [positions, pairs]);
    for (let first = 0; first < positions; first += TABLE_ROWS) {
      const rows = new Float32Array(Math.min(TABLE_ROWS, positions - first) * pairs);
      for (let i = 0; i < rows.length; i++)
        rows[i] = Math[kind](Math.fround((first + Math.floor(i / pairs)) * frequencies[i % pairs]));
      await slot.append(rows);
    }
    return this.#graph.initializer(kind, slot.tensor);
  }

  async linear(input: string, linear: Linear): Promise<string> {
    const graph = this.#graph;
    const name = linear.modules[0][0];
    const outputs = linear.modules.reduce((sum, [, width]) => sum + width, 0);
    const multiply = linear.precision === "fp32" ? this.#multiply : this.#multiplyQuantized;
    const product = await multiply.call(this, input, `${name}.matrix`, outputs, linear);
    if (!linear.bias) return product;
    const biases: Tensor<"FP32">[] = [];
    for (const [module, width] of linear.modules) biases.push(await this.vector(`${module}.bias`, width));
    return graph.node("Add", [product, graph.initializer(`${name}.bias`, concatenate(biases))]);
  }

  async #multiply(input: string, name: string, outputs: number, linear: Linear): Promise<string> {
    const slot = this.#file.reserve("FP32", [outputs, linear.inputs]);
    for await (const rows of this.#rows(linear)) await slot.append(rows);
    const matrix = this.#graph.initializer(name, slot.tensor);
    return this.#graph.node("com.microsoft.FusedMatMul", [input, matrix], { transB: 1 });
  }

  async #multiplyQuantized(input: string, name: string, outputs: number, linear: Linear): Promise<string> {
    const { inputs, precision } = linear;
    const bits = precision === "int8" ? 8 : 4;
    const block = BLOCK_SIZES[bits];
    const blocks = Math.ceil(inputs / block);
    const levels = this.#file.reserve("UINT8", [outputs, blocks, (block * bits) / 8]);
    const scales = this.#file.reserve("FP32", [outputs, blocks]);
    const zeroPoints = bits === 4 ? this.#file.reserve("UINT8", [outputs, Math.ceil(blocks / 2)]) : undefined;
    for await (const rows of this.#rows(linear, blocks * block)) {
      const quantized =
        bits === 8 ? quantizeTo8Bits(rows, block) : quantizeTo4Bits(rows, block, blocks * block);
      await levels.append(quantized.levels);
      await scales.append(quantized.scales);
      if (quantized.zeroPoints) await zeroPoints?.append(quantized.zeroPoints);
    }
    const weights = [levels, scales, zeroPoints].flatMap((slot, index) =>
      slot ? this.#graph.initializer(`${name}.${index}`, slot.tensor) : [],
    );
    return this.#graph.node("com.microsoft.MatMulNBits", [input, ...weights], {
      K: inputs,
      N: outputs,
      bits,
      block_size: block,
      accuracy_level: INTEGER_ACCURACY,
    });
  }

  /** Zeros fill each row up to `width`. */
  async *#rows({ modules, inputs }: Linear, width = inputs): AsyncIterable<Float32Array> {
    for (const [name, outputs] of modules) {
      for await (const part of (await this.#checkpoint.find(`${name}.weight`, [outputs, inputs])).parts()) {
        this.#signal?.throwIfAborted();
        yield toFloat32(pad(part, [part.shape[0], width]));
      }
    }
  }
}
