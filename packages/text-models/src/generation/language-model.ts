import type { HubOptions } from "@pollen-ml/hub";
import {
  availableMemory,
  ComputePool,
  type Device,
  type LayerRange,
  type Model,
  type ModelInfo,
} from "@pollen-ml/model-runtime";
import { readModelConfig } from "../description/describe.js";
import { Checkpoint } from "../files/checkpoint.js";
import { cachedGraph, digest, type GraphCacheOptions, identifyWeights } from "../files/graph-cache.js";
import { type ModelFiles, openModelFiles } from "../files/model-files.js";
import { type DecoderConfig, readDecoderConfig } from "./decoder/config.js";
import { buildSpanGraph, DECODER_GRAPH_VERSION } from "./decoder/graph.js";
import { checkLayers, type Layers, type WeightPrecision, weightBytes } from "./decoder/layers.js";
import { SpanModel } from "./span/span-model.js";
import { spanInfo } from "./span/steps.js";
import { Generator } from "./text/generator.js";
import { downloadLanguage, type Language, prepareLanguage } from "./text/language.js";

export interface LanguageModelOptions extends HubOptions, GraphCacheOptions {
  /** The last part of the hub id, or the folder's name, by default. */
  readonly name?: string;
  /** fp32 by default. */
  readonly precision?: WeightPrecision;
  readonly pool?: ComputePool;
  readonly device?: Device;
  /** The most that a span's attention cache may hold. A quarter of the machine's memory by default. */
  readonly cacheBytes?: number;
}

/** A language model whose configuration has been read. Its weights load a span of layers at a time. */
export class LanguageModel {
  readonly name: string;
  readonly layerCount: number;
  /** Equal on peers whose layers fit together. */
  readonly weights: string;
  readonly #files: ModelFiles;
  readonly #config: DecoderConfig;
  readonly #identity: string;
  readonly #options: LanguageModelOptions;
  readonly #precision: WeightPrecision;

  private constructor(
    files: ModelFiles,
    config: DecoderConfig,
    identity: string,
    options: LanguageModelOptions,
  ) {
    this.#files = files;
    this.#config = config;
    this.#identity = identity;
    this.#options = options;
    this.#precision = options.precision ?? "fp32";
    this.name = options.name ?? files.name;
    this.layerCount = config.layers.length;
    this.weights = digest([identity, config, this.#precision]);
  }

  /** Opens a hub id or a folder. */
  static async open(source: string | ModelFiles, options: LanguageModelOptions = {}): Promise<LanguageModel> {
    const files = typeof source === "string" ? await openModelFiles(source, options) : source;
    const config = readDecoderConfig(await readModelConfig(files), `config.json of ${files.reference}`);
    const identity = await identifyWeights(files, await Checkpoint.open(files), options);
    return new LanguageModel(files, config, identity, options);
  }

  /**
   * Whether tokens may be grouped into steps in any way. Quantised layers round their inputs too, which turns a
   * difference in the last bit into one that can change a close choice.
   */
  get isExact(): boolean {
    return this.#precision === "fp32";
  }

  /** What a chain of spans takes and gives, which is what the span of all layers does. */
  get decoderInfo(): ModelInfo {
    return spanInfo(this.#config, this.#range({ from: 0, to: this.layerCount }));
  }

  /** About how much memory the weights of some layers take. */
  bytesOf(layers: Layers): number {
    return weightBytes(this.#config, layers, this.#precision);
  }

  /** Loads some layers, or all. Their graph is built the first time. */
  async loadSpan(layers: Layers = { from: 0, to: this.layerCount }): Promise<SpanModel> {
    const { from, to } = layers;
    const { pool = ComputePool.shared, device = "cpu", cacheBytes = availableMemory() / 4 } = this.#options;
    checkLayers(layers, this.layerCount, this.name);
    const path = await this.#graphPath(layers);
    const settings = { path, config: this.#config, from, to, threads: pool.threads, device, cacheBytes };
    return SpanModel.open(settings, this.#range(layers), pool, this.bytesOf(layers));
  }

  /** The model that takes and gives text. `decoder` is the span of all layers, or a chain of spans. */
  async generator(decoder: Model): Promise<Model> {
    let preparing: Promise<Language> | undefined;
    const language = () => {
      preparing ??= prepareLanguage(this.#files);
      return preparing;
    };
    // A node with part of a model may only ever run its layers for others, and then needs no tokenizer in memory.
    if (decoder instanceof SpanModel) await language();
    return new Generator({
      name: this.name,
      fingerprint: digest([this.weights, await downloadLanguage(this.#files)]),
      config: this.#config,
      language,
      decoder,
      isExact: this.isExact,
    });
  }

  #range({ from, to }: Layers): LayerRange {
    return { model: this.name, weights: this.weights, from, to, total: this.layerCount };
  }

  async #graphPath({ from, to }: Layers): Promise<string> {
    const files = this.#files;
    const checkpoint = await Checkpoint.open(files, { partial: to - from < this.layerCount });
    const span = { config: this.#config, precision: this.#precision, from, to };
    const recipe = {
      variant: `${span.precision}-${from}-${to}`,
      settings: [DECODER_GRAPH_VERSION, this.weights],
      checkpoint,
      identity: this.#identity,
      build: (folder: string) => buildSpanGraph(span, checkpoint, folder, this.#options.signal),
    };
    return cachedGraph(files, recipe, this.#options);
  }
}
