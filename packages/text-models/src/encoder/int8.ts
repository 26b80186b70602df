import type { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { Tensor } from "@pollen-ml/tensor-serialization";

/** Rows as unsigned bytes, each with a scale of its own so that no text's result depends on its batch. */
export interface QuantizedRows {
  readonly bytes: string;
  readonly scales: string;
  readonly zeroPoint: string;
}

// x86 processors without VNNI add two products in 16 bits, which 255 × 64 × 2 just fits.
const MAX_WEIGHT = 64;
const SYMMETRIC_ZERO_POINT = 128;
const SKEWED_ZERO_POINT = 16;
const MIN_RANGE = 1e-12;

/** `floor`, where known, is a value just below zero that no element passes. It saves a pass and gains a bit. */
export function quantizeRows(graph: OnnxGraph, rows: string, floor?: number): QuantizedRows {
  const float = (value: number) => graph.constant("FP32", value);
  const lastAxis = graph.constant("INT64", [1]);
  const zero = floor === undefined ? SYMMETRIC_ZERO_POINT : SKEWED_ZERO_POINT;
  const highest = graph.node("ReduceMax", [rows, lastAxis]);
  const lowerReach =
    floor === undefined
      ? graph.node("Neg", [graph.node("ReduceMin", [rows, lastAxis])])
      : float((-floor * (255 - zero)) / zero);
  const scales = graph.node("Mul", [
    graph.node("Max", [highest, lowerReach, float(MIN_RANGE)]),
    float(1 / (255 - zero)),
  ]);
  const flatScales = graph.node("Squeeze", [scales, lastAxis]);
  const zeroPoint = graph.constant("UINT8", zero);
  const zeroPoints = graph.node("Expand", [zeroPoint, graph.node("Shape", [flatScales])]);
  return {
    bytes: graph.node("QuantizeLinear", [rows, flatScales, zeroPoints], { axis: 0 }),
    scales,
    zeroPoint,
  };
}

/** Multiplies rows by the transpose of `weight`, which is rounded with a scale per output. */
export function multiplyQuantized(
  graph: OnnxGraph,
  rows: QuantizedRows,
  name: string,
  weight: Tensor<"FP32">,
): string {
  const [outputs, inputs] = weight.shape;
  const rounded = new Int8Array(inputs * outputs);
  const scales = new Float32Array(outputs);
  for (let output = 0; output < outputs; output++) {
    const row = weight.data.subarray(output * inputs, (output + 1) * inputs);
    let range = MIN_RANGE;
    for (let input = 0; input < inputs; input++) range = Math.max(range, Math.abs(row[input]));
    const scale = range / MAX_WEIGHT;
    scales[output] = scale;
    for (let input = 0; input < inputs; input++)
      rounded[input * outputs + output] = Math.round(row[input] / scale);
  }
  const product = graph.node("com.microsoft.MatMulIntegerToFloat", [
    rows.bytes,
    graph.initializer(name, new Tensor("INT8", [inputs, outputs], rounded)),
    graph.constant("FP32", 1),
    graph.initializer(`${name}_scale`, new Tensor("FP32", [outputs], scales)),
    rows.zeroPoint,
  ]);
  return graph.node("Mul", [product, rows.scales]);
}
