import { sessionFailure, type Tensors } from "@pollen-ml/model-runtime";
import { elementCount, Tensor } from "@pollen-ml/tensor-serialization";
import ort, { type InferenceSession, type Tensor as OrtTensor } from "onnxruntime-node";
import { GRAPH } from "../decoder/names.js";
import { AttentionCache } from "./attention-cache.js";
import type { SpanSettings, Step } from "./messages.js";
import { predict } from "./predictions.js";
import type { Slab, Tenant } from "./slab.js";

type Feeds = Record<string, OrtTensor>;

/** Some rows of a slab, as a run's inputs and as its outputs. */
interface CacheView {
  readonly parts: Slab["parts"];
  readonly first: number;
  readonly size: number;
  readonly feeds: Feeds;
  readonly fetches: Feeds;
}

const LOG_ONLY_FATAL = 4;

/**
 * Runs a graph into outputs that are given. Node's binding would then copy each of them, which for the cache
 * takes longer than the step. It goes through them in order and gives up at the first that is not a tensor, so
 * the graph begins with such a one. That error is told from a failed run by the last output, which only a whole
 * run writes. Should a later binding accept the stopper, the results are the same.
 */
async function runInPlace(session: InferenceSession, feeds: Feeds, outputs: Feeds): Promise<void> {
  const size = BigInt64Array.of(-1n);
  const fetches = { ...outputs, [GRAPH.stopper]: null, [GRAPH.resultSize]: new ort.Tensor(size, []) };
  await session.run(feeds, fetches).catch((error) => {
    if (size[0] < 0) throw error;
  });
}

/** Runs a span's graph over its attention cache. It blocks the thread that it is on. */
export class Engine {
  readonly cache: AttentionCache;
  readonly #session: InferenceSession;
  readonly #settings: SpanSettings;
  /** The last step's view of the cache, which the next nearly always shares. */
  #view: CacheView | undefined;
  /** Reused, since new logits for every token would keep the garbage collector busy. */
  #logits = new Float32Array();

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
      // Threads that spin on after a step would take the cores from the next span. Told only to stop, one may
      // still spin for a millisecond.
      extra: { session: { force_spinning_stop: "1", "intra_op.spin_duration_us": "100" } },
    }).catch((error) => Promise.reject(sessionFailure(error, settings)));
    return new Engine(session, settings);
  }

  async step(steps: readonly Step[]): Promise<Tensors[]> {
    const { width, vocabulary, layers, contextLength } = this.#settings.config;
    const [{ tokens, exitLayer }] = steps;
    const { slab, rows } = this.cache.place(steps);
    const first = Math.min(...rows);
    const tenants = slab.tenants.slice(first, Math.max(...rows) + 1);
    const places = rows.map((row) => row - first);
    const view = this.#viewOf(slab, first, tenants.length);
    const predicts = exitLayer === layers.length;
    const shape = predicts
      ? [steps.reduce((sum, { predictions }) => sum + predictions, 0), vocabulary]
      : [tenants.length, tokens, width];
    const length = elementCount(shape);
    if (predicts && this.#logits.length < length) this.#logits = new Float32Array(length);
    const output = predicts ? this.#logits.subarray(0, length) : new Float32Array(length);
    await runInPlace(this.#session, Object.assign(view.feeds, this.#stepFeeds(steps, places, tenants)), {
      ...view.fetches,
      [predicts ? GRAPH.logits : GRAPH.hidden(exitLayer)]: new ort.Tensor(output, shape),
    });

    let predicted = 0;
    return steps.map((step, index) => {
      const place = places[index];
      // Nothing can follow a context's last token, and its room is needed if the row rides along.
      tenants[place].length = Math.min(step.position + tokens, contextLength - 1);
      if (!predicts) {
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

  #viewOf({ parts, capacity }: Slab, first: number, size: number): CacheView {
    if (this.#view?.parts === parts && this.#view.first === first && this.#view.size === size)
      return this.#view;
    const { keyHeads, headWidth } = this.#settings.config;
    const rowLength = keyHeads * capacity * headWidth;
    const view: CacheView = { parts, first, size, feeds: {}, fetches: {} };
    for (const [number, part] of parts.entries()) {
      const rows = part.subarray(first * rowLength, (first + size) * rowLength);
      const tensor = new ort.Tensor(rows, [size, keyHeads, capacity, headWidth]);
      view.feeds[GRAPH.cache(number)] = tensor;
      view.fetches[GRAPH.grownCache(number)] = tensor;
    }
    this.#view = view;
    return view;
  }

  /** A row without a step gets zeros after its last token, and its results are ignored. */
  #stepFeeds(steps: readonly Step[], places: readonly number[], tenants: readonly Tenant[]): Feeds {
    const { from, to, config } = this.#settings;
    const [{ tokens, input: example }] = steps;
    const size = tenants.length;
    const input = new (from === 0 ? Int32Array : Float32Array)(size * example.length);
    const lastPositions = Int32Array.from(tenants, ({ length }) => length + tokens - 1);
    const predicted: number[] = [];
    for (const [index, step] of steps.entries()) {
      input.set(step.input, places[index] * example.length);
      for (let back = step.predictions; back > 0; back--) predicted.push((places[index] + 1) * tokens - back);
    }
    const feeds: Feeds = {
      [GRAPH.input]: new ort.Tensor(input, from === 0 ? [size, tokens] : [size, tokens, config.width]),
      [GRAPH.lastPositions]: new ort.Tensor(lastPositions),
      [GRAPH.longest]: new ort.Tensor(Int32Array.of(Math.max(...lastPositions) + 1), []),
    };
    if (to === config.layers.length) feeds[GRAPH.predicted] = new ort.Tensor(Int32Array.from(predicted));
    return feeds;
  }
}
