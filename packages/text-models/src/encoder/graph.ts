import { ONNX_TYPES, OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { Checkpoint } from "../files/checkpoint.js";
import type { EncoderConfig } from "./architectures.js";
import { DISTANCE_BUCKETS, distanceBias } from "./distance-bias.js";
import { Layers, type Precision } from "./layers.js";
import { Packing } from "./packing.js";

/** Raise this with any change to the graphs, so that cached ones are built again. */
export const ENCODER_GRAPH_VERSION = 2;

export interface EncoderOptions {
  readonly precision: Precision;
  /** With labels the graph ends in the classification head's `logits`, and otherwise in `last_hidden_state`. */
  readonly labelCount?: number;
}

const TOKENS = ["batch_size", "sequence_length"];
const WORD_EMBEDDINGS = "embeddings.word_embeddings";

/** The graph of a BERT-family model, with the inputs and outputs of the usual export. */
export async function buildEncoderGraph(
  config: EncoderConfig,
  checkpoint: Checkpoint,
  { precision, labelCount }: EncoderOptions,
): Promise<OnnxGraph> {
  const { architecture, hidden_size: width, num_attention_heads: heads, num_hidden_layers: depth } = config;
  const graph = new OnnxGraph("encoder");
  const ids = graph.input("input_ids", "INT64", TOKENS);
  const packing = new Packing(graph, graph.input("attention_mask", "INT64", TOKENS), heads, width / heads);
  const prefix = (await checkpoint.has(`${WORD_EMBEDDINGS}.weight`)) ? "" : architecture.prefix;
  const encoder: Encoder = {
    graph,
    config,
    packing,
    prefix,
    layers: new Layers(graph, checkpoint, precision),
  };

  if (architecture.distanceBias) {
    const weight = await checkpoint.read(`${prefix}${architecture.distanceBias}.weight`, [
      DISTANCE_BUCKETS,
      heads,
    ]);
    packing.biasScores(distanceBias(graph, packing.positions, weight, config.max_position_embeddings));
  }

  let hidden = await embed(encoder, ids);
  for (let index = 0; index < depth; index++) {
    // A head reads only the first token, so the last layer need not compute the others.
    hidden = await transform(encoder, index, hidden, labelCount !== undefined && index === depth - 1);
  }
  if (labelCount === undefined) {
    graph.output("last_hidden_state", "FP32", [...TOKENS, width], packing.unpack(hidden));
    return graph;
  }

  const { dense, activation, output } = architecture.head;
  const head = new Layers(graph, checkpoint, "fp32");
  const pooled = head.activation(activation, await head.linear(dense, hidden, width, width));
  graph.output(
    "logits",
    "FP32",
    [TOKENS[0], labelCount],
    await head.linear(output, pooled, width, labelCount),
  );
  return graph;
}

interface Encoder {
  readonly graph: OnnxGraph;
  readonly config: EncoderConfig;
  readonly layers: Layers;
  readonly packing: Packing;
  readonly prefix: string;
}

async function embed({ graph, config, layers, packing, prefix }: Encoder, ids: string): Promise<string> {
  const lookUp = (name: string, indices: string, count: number) =>
    layers.embedding(prefix + name, packing.pack(indices), [count, config.hidden_size]);

  let sum = await lookUp(WORD_EMBEDDINGS, ids, config.vocab_size);
  if (config.type_vocab_size > 0) {
    // RoBERTa has one token type, and its usual export has no input for it.
    const types =
      config.type_vocab_size > 1
        ? graph.input("token_type_ids", "INT64", TOKENS)
        : graph.node("Expand", [graph.constant("INT64", 0), graph.node("Shape", [ids])]);
    sum = graph.node("Add", [
      sum,
      await lookUp("embeddings.token_type_embeddings", types, config.type_vocab_size),
    ]);
  }
  const positions = config.architecture.positionsFollowPadding
    ? countFromPadding(graph, ids, config.pad_token_id ?? 1)
    : packing.columns;
  sum = graph.node("Add", [
    sum,
    await lookUp("embeddings.position_embeddings", positions, config.max_position_embeddings),
  ]);
  return layers.layerNorm(`${prefix}embeddings.LayerNorm`, sum, config.hidden_size, config.layer_norm_eps);
}

function countFromPadding(graph: OnnxGraph, ids: string, padId: number): string {
  const pad = graph.constant("INT64", padId);
  const isText = graph.node("Cast", [graph.node("Not", [graph.node("Equal", [ids, pad])])], {
    to: ONNX_TYPES.INT64,
  });
  const counts = graph.node("CumSum", [isText, graph.constant("INT64", 1)]);
  return graph.node("Add", [graph.node("Mul", [counts, isText]), pad]);
}

async function transform(
  { graph, config, layers, packing, prefix }: Encoder,
  index: number,
  hidden: string,
  firstTokenOnly: boolean,
): Promise<string> {
  const { architecture, hidden_size: width, intermediate_size: innerWidth } = config;
  const names = architecture.layer;
  const base = `${prefix}${architecture.layers}.${index}.`;
  const linear = (name: string, rows: string, inputs = width, outputs = width) =>
    layers.linear(base + name, rows, inputs, outputs);
  const addAndNorm = (name: string, change: string, residual: string) =>
    layers.layerNorm(base + name, graph.node("Add", [change, residual]), width, config.layer_norm_eps);

  const rows = firstTokenOnly ? packing.firstTokens(hidden) : hidden;
  const queries = await linear(names.query, rows);
  const keys = await linear(names.key, hidden);
  const values = await linear(names.value, hidden);
  const context = firstTokenOnly
    ? packing.attendOnce(queries, keys, values)
    : packing.attend(queries, keys, values);
  const attended = await addAndNorm(names.attentionNorm, await linear(names.attentionOutput, context), rows);

  const expanded = layers.activation(
    config.hidden_act,
    await linear(names.expand, attended, width, innerWidth),
  );
  return addAndNorm(names.outputNorm, await linear(names.contract, expanded, innerWidth, width), attended);
}
