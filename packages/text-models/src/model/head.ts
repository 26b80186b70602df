import { PollenError } from "@pollen-ml/core";
import type { InferResponse, TensorInfo } from "@pollen-ml/model-runtime";
import type { Tensor } from "@pollen-ml/tensor-serialization";
import type { TextParameters } from "./parameters.js";

/** Turns what the graph gives into what one request asked for. */
export interface Reader {
  /** The numbers in each text's result. */
  readonly width: number;
  /** `output` is the graph's output for one text, which has `length` tokens before its padding. */
  read(output: Float32Array, length: number): Float32Array;
  respond(results: Tensor<"FP32">): InferResponse;
}

/** The part of a text model that differs by task. */
export interface Head {
  readonly graphOutput: string;
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  /** `promptLength` counts the tokens before the caller's own text. */
  reader(parameters: TextParameters, promptLength: number): Reader;
}

/** The first of the wanted outputs that a graph has. */
export function findOutput(outputs: readonly TensorInfo[], names: readonly string[]): TensorInfo {
  const [output] = names.flatMap((wanted) => outputs.filter(({ name }) => name === wanted));
  if (output) return output;
  throw new PollenError(
    "UNSUPPORTED",
    `the ONNX graph needs an output named ${names.join(" or ")}, and has [${outputs.map(({ name }) => name)}]`,
  );
}
