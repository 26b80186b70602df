import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { ModelConfig } from "../description/describe.js";
import { readEncoderConfig, unbuildableReason } from "../encoder/architectures.js";
import { buildEncoderGraph, ENCODER_GRAPH_VERSION, type EncoderOptions } from "../encoder/graph.js";
import type { Precision } from "../encoder/layers.js";
import { Checkpoint, hasCheckpoint } from "./checkpoint.js";
import { cachedGraph, type GraphCacheOptions, identifyWeights } from "./graph-cache.js";
import { downloadOnnx, type ModelFiles } from "./model-files.js";

export interface GraphSource {
  readonly path: string;
  /** The graph was built here, so its dense layers skip padding. */
  readonly built: boolean;
}

const ONNX_STEMS: Readonly<Record<Precision, readonly string[]>> = {
  fp32: ["model"],
  int8: ["model_quantized", "model_int8", "model_quint8_avx2"],
};

function findOnnx(files: ModelFiles, precision: Precision): string | undefined {
  return ONNX_STEMS[precision]
    .flatMap((stem) => [`onnx/${stem}.onnx`, `${stem}.onnx`])
    .find((path) => files.has(path));
}

/** A graph built from the safetensors where that is possible, because it is faster, or else the model's own. */
export async function findGraph(
  files: ModelFiles,
  config: ModelConfig,
  encoder: EncoderOptions,
  cache: GraphCacheOptions,
): Promise<GraphSource> {
  const obstacle = unbuildableReason(config);
  if (!obstacle && hasCheckpoint(files)) {
    const encoderConfig = readEncoderConfig(config, `config.json of ${files.reference}`);
    const checkpoint = await Checkpoint.open(files);
    const identity = await identifyWeights(files, checkpoint, cache);
    const recipe = {
      variant: encoder.precision,
      settings: [ENCODER_GRAPH_VERSION, encoderConfig, encoder, identity],
      checkpoint,
      identity,
      build: () => buildEncoderGraph(encoderConfig, checkpoint, encoder),
    };
    return { path: await cachedGraph(files, recipe, cache), built: true };
  }

  const onnx = findOnnx(files, encoder.precision);
  if (!onnx) throw missingGraph(files, encoder, obstacle);
  return { path: await downloadOnnx(files, onnx), built: false };
}

function missingGraph(
  files: ModelFiles,
  { precision, labelCount }: EncoderOptions,
  obstacle?: string,
): PollenError {
  const other = precision === "fp32" ? "int8" : "fp32";
  if (findOnnx(files, other))
    return invalidArgument(
      `${files.reference} has ONNX weights only in ${other}; choose them with --precision ${other}`,
    );
  const cause = obstacle ? `a graph cannot be built for ${obstacle}` : "no safetensors to build a graph from";
  const task = labelCount === undefined ? "feature-extraction" : "text-classification";
  const command = `optimum-cli export onnx --model ${files.reference} --task ${task} FOLDER`;
  return new PollenError(
    "UNSUPPORTED",
    `${files.reference} has no ONNX weights, and ${cause}. Export it with \`${command}\` (from the Python package optimum-onnx), then serve FOLDER`,
  );
}
