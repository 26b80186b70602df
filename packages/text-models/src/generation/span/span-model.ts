import { randomUUID } from "node:crypto";
import {
  type ComputePool,
  type InferRequest,
  type InferResponse,
  type LayerRange,
  type Model,
  ScheduledModel,
} from "@pollen-ml/model-runtime";
import { elementCount, fromValues } from "@pollen-ml/tensor-serialization";
import type { DecoderConfig } from "../decoder/config.js";
import type { CacheUsage } from "./attention-cache.js";
import type { SpanSettings, Step } from "./messages.js";
import { SpanRunner } from "./runner.js";
import { readStep, sessionOf, spanInfo } from "./steps.js";

const MAX_BATCH_SESSIONS = 32;
/** A batch pads every cache to its longest, so past this length only those within a factor of 2 share one. */
const SHORT_SESSION_TOKENS = 1024;

/** Attention takes a batch of single tokens, or one session's several. */
function batchKey({ tokens, position, exitLayer }: Step): string {
  if (tokens > 1) return randomUUID();
  return `${exitLayer} ${Math.ceil(Math.log2(Math.max(1, position / SHORT_SESSION_TOKENS)))}`;
}

/** Some layers of a language model, or all of them, with the attention cache of each sequence. */
export class SpanModel extends ScheduledModel {
  readonly layers: LayerRange;
  /** A model that runs on this one. Its requests end before this one stops taking steps. */
  dependent: Model | undefined;
  readonly #runner: SpanRunner;
  readonly #config: DecoderConfig;

  private constructor(runner: SpanRunner, config: DecoderConfig, layers: LayerRange) {
    super(spanInfo(config, layers), runner, {
      maxBatchCost: MAX_BATCH_SESSIONS,
      batchKey: (request) => batchKey(runner.steps.get(request) as Step),
      fingerprint: async () => layers.weights,
    });
    this.layers = layers;
    this.#runner = runner;
    this.#config = config;
    runner.statistics = this.statistics;
  }

  static async open(settings: SpanSettings, layers: LayerRange, pool: ComputePool, weightBytes: number) {
    const span = new SpanModel(new SpanRunner(settings, pool, weightBytes), settings.config, layers);
    try {
      await span.#warmUp();
      return span;
    } catch (error) {
      await span.stop();
      throw error;
    }
  }

  get attentionCache(): CacheUsage {
    return this.#runner.usage;
  }

  override async stop(): Promise<void> {
    await this.dependent?.stop();
    return super.stop();
  }

  protected override async execute(request: InferRequest): Promise<InferResponse> {
    const session = sessionOf(request);
    try {
      if (Object.keys(request.inputs).length === 0) return { outputs: {} };
      this.#runner.steps.set(request, readStep(request, this.#config, this.layers));
      return await super.execute(request);
    } finally {
      if (request.sequence?.end) await this.#runner.close(session);
    }
  }

  /** Loads the graph, and leaves a first measure of a step in the statistics, by which chains are chosen. */
  async #warmUp(): Promise<void> {
    const [{ name, dtype, shape }] = this.info.inputs;
    const row = [1, ...shape.slice(1)];
    const inputs = { [name]: fromValues(dtype, row, new Array(elementCount(row)).fill(0)) };
    const sequence = { id: randomUUID(), start: true, end: true };
    const step = () => this.execute({ inputs, sequence, parameters: { position: 0, predictions: 1 } });
    await step();
    this.statistics.batches.clear();
    await step();
  }
}
