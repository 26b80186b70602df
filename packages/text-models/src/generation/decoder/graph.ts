import { join } from "node:path";
import { OnnxGraph, WeightFile } from "@pollen-ml/model-runtime/onnx-graph";
import type { Checkpoint } from "../../files/checkpoint.js";
import type { DecoderConfig } from "./config.js";
import { headPrecision, type Layers, type WeightPrecision } from "./layers.js";
import { GRAPH } from "./names.js";
import { Operators } from "./operators.js";

/** Raise it with any change to the graph or the quantisers, so that cached graphs are built again. */
export const DECODER_GRAPH_VERSION = 5;

export interface SpanRecipe extends Layers {
  readonly config: DecoderConfig;
  readonly precision: WeightPrecision;
}

/** The residual stream, as two terms that the next norm adds. */
type Stream = readonly [residual: string, update: string];

const EMBEDDINGS = "model.embed_tokens";

/** The graph of some layers, with the embeddings before the first and the head after the last. */
export async function buildSpanGraph(
  recipe: SpanRecipe,
  checkpoint: Checkpoint,
  folder: string,
  signal?: AbortSignal,
): Promise<OnnxGraph> {
  const graph = new OnnxGraph(`layers ${recipe.from}:${recipe.to}`);
  const file = await WeightFile.create(join(folder, "weights.bin"));
  try {
    await new SpanBuilder(graph, new Operators(graph, checkpoint, file, signal), recipe).build();
    return graph;
  } finally {
    await file.close();
  }
}

class SpanBuilder {
  readonly #graph: OnnxGraph;
  readonly #operators: Operators;
  readonly #recipe: SpanRecipe;
  readonly #config: DecoderConfig;
  #angles: readonly string[] = [];

  constructor(graph: OnnxGraph, operators: Operators, recipe: SpanRecipe) {
    this.#graph = graph;
    this.#operators = operators;
    this.#recipe = recipe;
    this.#config = recipe.config;
  }

  async build(): Promise<void> {
    const graph = this.#graph;
    const { from, to } = this.#recipe;
    const { frequencies, contextLength, layers } = this.#config;
    graph.input(GRAPH.lastPositions, "INT32", ["batch"]);
    graph.input(GRAPH.longest, "INT32", []);
    graph.inferredOutput(graph.nodeWithOutputs("SequenceEmpty", [], [GRAPH.stopper])[0]);
    this.#angles = [
      await this.#operators.angles("cos", frequencies, contextLength),
      await this.#operators.angles("sin", frequencies, contextLength),
    ];

    const input = await this.#input();
    // Adding zero puts the first layer through the same kernel as any other, so a split changes no bit.
    let stream: Stream = [input, graph.node("Sub", [input, input])];
    for (let layer = from; layer < to; layer++)
      stream = await this.#feedForward(await this.#attend(stream, layer), layer);

    const [hidden] = graph.nodeWithOutputs("Add", stream, [GRAPH.hidden(to)]);
    const result = to === layers.length ? await this.#head(hidden) : this.#exposeHidden(hidden);
    graph.output(GRAPH.resultSize, "INT64", [], graph.node("Size", [result]));
  }

  async #input(): Promise<string> {
    const { vocabulary, width } = this.#config;
    if (this.#recipe.from > 0) return this.#graph.input(GRAPH.input, "FP32", ["batch", "tokens", width]);
    const ids = this.#graph.input(GRAPH.input, "INT32", ["batch", "tokens"]);
    return this.#operators.lookUp(ids, `${EMBEDDINGS}.weight`, [vocabulary, width]);
  }

  #exposeHidden(name: string): string {
    this.#graph.output(name, "FP32", ["batch", "tokens", this.#config.width]);
    return name;
  }

  async #norm(stream: Stream, module: string, sum = `${module}.sum`) {
    const graph = this.#graph;
    const gains = await this.#operators.vector(`${module}.weight`, this.#config.width);
    const [normed, , , residual] = graph.nodeWithOutputs(
      "com.microsoft.SkipSimplifiedLayerNormalization",
      [...stream, graph.initializer(module, gains)],
      [`${module}.normed`, "", "", sum],
      { epsilon: { float: this.#config.normEpsilon } },
    );
    return { normed, residual };
  }

  async #attend(stream: Stream, layer: number): Promise<Stream> {
    const graph = this.#graph;
    const { from, precision } = this.#recipe;
    const { width, heads, keyHeads, headWidth, bias, layers } = this.#config;
    const { window, rotary } = layers[layer];
    const module = `model.layers.${layer}.self_attn`;
    const norm = `model.layers.${layer}.input_layernorm`;
    const { normed, residual } = await this.#norm(stream, norm, GRAPH.hidden(layer));
    if (layer > from) this.#exposeHidden(residual);

    const modules = [
      [`${module}.q_proj`, heads * headWidth],
      [`${module}.k_proj`, keyHeads * headWidth],
      [`${module}.v_proj`, keyHeads * headWidth],
    ] as const;
    const qkv = await this.#operators.linear(normed, {
      modules,
      inputs: width,
      bias: bias.qkv,
      precision,
    });
    const parts = [0, 1].map((kind) => 2 * (layer - from) + kind);
    const cacheShape = ["batch", keyHeads, "capacity", headWidth];
    const cache = parts.map((part) => graph.input(GRAPH.cache(part), "FP32", cacheShape));
    const [attended, ...grownCache] = graph.nodeWithOutputs(
      "com.microsoft.GroupQueryAttention",
      [qkv, "", "", ...cache, GRAPH.lastPositions, GRAPH.longest, ...(rotary ? this.#angles : [])],
      [`${module}.attended`, ...parts.map(GRAPH.grownCache)],
      {
        num_heads: heads,
        kv_num_heads: keyHeads,
        do_rotary: Number(rotary),
        local_window_size: window ?? -1,
      },
    );
    for (const grown of grownCache) graph.output(grown, "FP32", cacheShape);
    const update = await this.#operators.linear(attended, {
      modules: [[`${module}.o_proj`, width]],
      inputs: heads * headWidth,
      bias: bias.output,
      precision,
    });
    return [residual, update];
  }

  async #feedForward(stream: Stream, layer: number): Promise<Stream> {
    const { width, feedForwardWidth } = this.#config;
    const module = `model.layers.${layer}`;
    const { normed, residual } = await this.#norm(stream, `${module}.post_attention_layernorm`);
    const common = { bias: this.#config.bias.feedForward, precision: this.#recipe.precision };
    const widened = await this.#operators.linear(normed, {
      ...common,
      modules: ["gate_proj", "up_proj"].map((name) => [`${module}.mlp.${name}`, feedForwardWidth]),
      inputs: width,
    });
    const [gate, up] = this.#graph.nodeWithOutputs("Split", [widened], 2, { axis: -1, num_outputs: 2 });
    // With an alpha of 1 this is SiLU.
    const opened = this.#graph.node("com.microsoft.QuickGelu", [gate], { alpha: { float: 1 } });
    const update = await this.#operators.linear(this.#graph.node("Mul", [opened, up]), {
      ...common,
      modules: [[`${module}.mlp.down_proj`, width]],
      inputs: feedForwardWidth,
    });
    return [residual, update];
  }

  async #head(hidden: string): Promise<string> {
    const graph = this.#graph;
    const { width, vocabulary, tiedHead, normEpsilon } = this.#config;
    const tokens = graph.node("Reshape", [hidden, graph.constant("INT64", [-1, width])]);
    const rows = graph.node("Gather", [tokens, graph.input(GRAPH.predicted, "INT32", ["rows"])]);
    const gains = graph.initializer("model.norm", await this.#operators.vector("model.norm.weight", width));
    const normed = graph.node("SimplifiedLayerNormalization", [rows, gains], {
      epsilon: { float: normEpsilon },
    });
    const logits = await this.#operators.linear(normed, {
      modules: [[tiedHead ? EMBEDDINGS : "lm_head", vocabulary]],
      inputs: width,
      bias: false,
      precision: headPrecision(this.#recipe.precision),
    });
    graph.output(GRAPH.logits, "FP32", ["rows", vocabulary], logits);
    return logits;
  }
}
