import { PollenError } from "@pollen-ml/core";
import { sessionFailure, type Tensors } from "@pollen-ml/model-runtime";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import ort, { type InferenceSession, type Tensor as OrtTensor } from "onnxruntime-node";
import { GRAPH } from "../decoder/names.js";
import { AttentionCache } from "./attention-cache.js";
import type { SpanSettings, Step } from "./messages.js";
import { logSumExp, sample, topTokens } from "./sampling.js";
import type { Slab } from "./slab.js";

type Feeds = Record<string, OrtTensor>;

const LOG_ONLY_FATAL = 4;

/** Runs a span's graph over its attention cache. It blocks the thread that it is on. */
export class Engine {
  readonly cache: AttentionCache;
  readonly #session: InferenceSession;
  readonly #settings: SpanSettings;
  /** The last step's view of the cache, which the next nearly always shares. */
  #view: { parts: Slab["parts"]; first: number; size: number; feeds: Feeds } | undefined;

  private constructor(session: InferenceSession, settings: SpanSettings) {
    const { config, from, to, cacheBytes } = settings;
    this.#session = session;
    this.#settings = settings;
    this.cache = new AttentionCache({ ...config, parts: 2 * (to - from) }, cacheBytes);
  }

  static async load(settings: SpanSettings): Promise<Engine> {
    const session = await ort.InferenceSession.create(settings.path, {
      executionProviders: [settings.device],
      intraOpNumThreads: settings.threads,
      interOpNumThreads: 1,
      logSeverityLevel: LOG_ONLY_FATAL,
      // Shapes change as sessions grow, and a plan would be kept for each.
      enableMemPattern: false,
      // Threads that spin on after a step would take the cores from the next span.
      extra: { session: { force_spinning_stop: "1" } },
    }).catch((error) => Promise.reject(sessionFailure(error, settings)));
    return new Engine(session, settings);
  }

  async step(steps: readonly Step[]): Promise<Tensors[]> {
    const { width, vocabulary, layers } = this.#settings.config;
    const [{ tokens, exitLayer }] = steps;
    const { slab, rows } = this.cache.place(steps);
    const first = Math.min(...rows);
    const size = Math.max(...rows) - first + 1;
    const places = rows.map((row) => row - first);
    const feeds = Object.assign(this.#cacheFeeds(slab, first, size), this.#stepFeeds(steps, places, size));
    const wanted = exitLayer === layers.length ? GRAPH.logits : GRAPH.hidden(exitLayer);
    const results = await this.#session.run(feeds, [GRAPH.additions, wanted]);

    const output = results[wanted].data as Float32Array;
    let predicted = 0;
    return steps.map((step, index) => {
      const place = places[index];
      slab.append(rows[index], tokens, results[GRAPH.additions].data as Float32Array, place);
      if (wanted !== GRAPH.logits) {
        const hidden = output.subarray(place * tokens * width, (place + 1) * tokens * width);
        return { hidden_states: new Tensor("FP32", [tokens, width], hidden) };
      }
      predicted += step.predictions;
      const logits = output.subarray((predicted - step.predictions) * vocabulary, predicted * vocabulary);
      return predict(step, logits, vocabulary);
    });
  }

  release(): Promise<void> {
    this.cache.closeIdle(0);
    return this.#session.release();
  }

  #cacheFeeds({ parts, capacity }: Slab, first: number, size: number): Feeds {
    const view = this.#view;
    if (view?.parts === parts && view.first === first && view.size === size) return view.feeds;
    const { keyHeads, headWidth } = this.#settings.config;
    const rowLength = keyHeads * capacity * headWidth;
    const feeds: Feeds = {};
    for (const [number, part] of parts.entries()) {
      const rows = part.subarray(first * rowLength, (first + size) * rowLength);
      feeds[GRAPH.cache(number)] = new ort.Tensor(rows, [size, keyHeads, capacity, headWidth]);
    }
    this.#view = { parts, first, size, feeds };
    return feeds;
  }

  /** A row without a step gets zeros at position 0, and its results are ignored. */
  #stepFeeds(steps: readonly Step[], places: readonly number[], size: number): Feeds {
    const { from, to, config } = this.#settings;
    const [{ tokens, input: sample }] = steps;
    const input = new (from === 0 ? Int32Array : Float32Array)(size * sample.length);
    const lastPositions = new Int32Array(size).fill(tokens - 1);
    const positions = new BigInt64Array(size * config.keyHeads * tokens);
    const predicted: number[] = [];
    for (const [index, step] of steps.entries()) {
      const place = places[index];
      input.set(step.input, place * sample.length);
      lastPositions[place] += step.position;
      for (let i = 0; i < config.keyHeads * tokens; i++)
        positions[place * config.keyHeads * tokens + i] = BigInt(step.position + (i % tokens));
      for (let back = step.predictions; back > 0; back--) predicted.push((place + 1) * tokens - back);
    }
    const feeds: Feeds = {
      [GRAPH.input]: new ort.Tensor(input, from === 0 ? [size, tokens] : [size, tokens, config.width]),
      [GRAPH.lastPositions]: new ort.Tensor(lastPositions),
      [GRAPH.longest]: new ort.Tensor(Int32Array.of(Math.max(...lastPositions) + 1), []),
      [GRAPH.positions]: new ort.Tensor(positions, [size, config.keyHeads, tokens, 1]),
    };
    if (to === config.layers.length) feeds[GRAPH.predicted] = new ort.Tensor(Int32Array.from(predicted));
    return feeds;
  }
}

/** Tokens are chosen where the logits are, because those would be most of a swarm's traffic. */
function predict(step: Step, logits: Float32Array, vocabulary: number): Tensors {
  const { predictions, topLogprobs } = step;
  const rows = Array.from({ length: predictions }, (_, row) =>
    logits.subarray(row * vocabulary, (row + 1) * vocabulary),
  );
  if (rows.some((row) => Number.isNaN(row[0])))
    throw new PollenError("INTERNAL", "the model's logits are NaN");
  const firstPosition = step.position + step.tokens - predictions + 1;
  const chosen = rows.map((row, index) => sample(row, step, firstPosition + index));
  const outputs: Record<string, Tensor> = { tokens: fromValues("INT32", [predictions], chosen) };
  if (step.wantsLogits) outputs.logits = new Tensor("FP32", [predictions, vocabulary], logits);
  if (topLogprobs === undefined) return outputs;

  const count = Math.min(topLogprobs, vocabulary);
  const top = rows.map((row) => topTokens(row, count));
  const logprobs = rows.flatMap((row, index) => {
    const normalizer = logSumExp(row);
    return [chosen[index], ...top[index]].map((token) => row[token] - normalizer);
  });
  outputs.top_tokens = fromValues("INT32", [predictions, count], top.flat());
  outputs.logprobs = fromValues("FP32", [predictions, 1 + count], logprobs);
  return outputs;
}
