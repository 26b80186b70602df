import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { ModelRegistry, Span, Tracer } from "@pollen-ml/model-runtime";
import { describe } from "../../protocol/parameters.js";
import type { TraceOptions } from "../options.js";
import type { SpanExporter } from "./span-exporter.js";

interface Values {
  trace_level: readonly string[];
  trace_rate: number;
  /** The traces left to take, or -1 for no limit. */
  trace_count: number;
  log_frequency: number;
}

const DEFAULT_RATE = 1000;
const LEVELS = ["OFF", "TIMESTAMPS", "TENSORS"];
const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-([\da-f]{2})/;
/** Tells the steps of an ensemble, and peers, that this request was passed over. */
const UNSAMPLED: Span = { traceparent: `00-${"0".repeat(31)}1-${"0".repeat(15)}1-00`, end() {} };

/** Triton's trace settings, for all models and for each. A model whose level is OFF has no tracer at all. */
export class TraceSettings {
  readonly #registry: ModelRegistry;
  readonly #exporter: SpanExporter | undefined;
  readonly #defaults: Readonly<Values>;
  readonly #global: Values;
  readonly #byModel = new Map<string, Partial<Values>>();
  readonly #requestCounts = new Map<string, number>();

  private constructor(registry: ModelRegistry, exporter: SpanExporter | undefined, rate = DEFAULT_RATE) {
    this.#registry = registry;
    this.#exporter = exporter;
    this.#defaults = {
      trace_level: [exporter ? "TIMESTAMPS" : "OFF"],
      trace_rate: rate,
      trace_count: -1,
      log_frequency: 0,
    };
    this.#global = { ...this.#defaults };
    if (exporter) registry.listeners.add(this.#attach);
    this.#attach();
  }

  static async open(registry: ModelRegistry, options: TraceOptions | undefined): Promise<TraceSettings> {
    const exporter = options && new (await import("./span-exporter.js")).SpanExporter(options);
    return new TraceSettings(registry, exporter, options?.rate);
  }

  /** Applies all of `changes` or none, and returns the settings. `null` clears one. `model` is empty for all. */
  update(
    model: string,
    changes: Readonly<Record<string, unknown>> = {},
  ): Record<string, string | readonly string[]> {
    if (model && !this.#registry.find(model))
      throw invalidArgument(`Request for unknown model: '${model}' is not found`);
    if (changes.trace_file !== undefined)
      throw new PollenError("UNSUPPORTED", "trace_file cannot be changed by a caller");
    const parsed = Object.entries(changes)
      .filter(([key]) => Object.hasOwn(this.#defaults, key))
      .map(
        ([key, value]) =>
          [key as keyof Values, value === null ? undefined : this.#parse(key, value)] as const,
      );
    const target: Record<string, unknown> = model
      ? (this.#byModel.get(model) ?? {})
      : (this.#global as Partial<Values>);
    for (const [key, value] of parsed) target[key] = value ?? (model ? undefined : this.#defaults[key]);
    if (model) this.#byModel.set(model, target);
    this.#attach();

    const counts = (["trace_rate", "trace_count", "log_frequency"] as const).map((key) => [
      key,
      String(this.#value(model, key)),
    ]);
    const trace_level = this.#value(model, "trace_level");
    return { trace_level, ...Object.fromEntries(counts), trace_file: "", trace_mode: "opentelemetry" };
  }

  /** Sends the spans that are left. */
  async stop(): Promise<void> {
    if (!this.#registry.listeners.delete(this.#attach)) return;
    for (const model of this.#registry.models()) model.tracer = undefined;
    await this.#exporter?.stop();
  }

  #parse(key: string, value: unknown): Values[keyof Values] {
    if (key !== "trace_level") {
      if (typeof value === "string" && (/^\d{1,9}$/.test(value) || (value === "-1" && key === "trace_count")))
        return Number(value);
      throw invalidArgument(`${key}: expected a whole number in a string, got ${describe(value)}`);
    }
    if (
      !Array.isArray(value) ||
      !value.every((level) => LEVELS.includes(level)) ||
      (value.includes("OFF") && value.length > 1)
    ) {
      throw invalidArgument('trace_level: expected ["OFF"] or ["TIMESTAMPS"]');
    }
    if (value.includes("TENSORS"))
      throw new PollenError("UNSUPPORTED", "tensors are not traced; use TIMESTAMPS");
    if (value[0] === "TIMESTAMPS" && !this.#exporter)
      throw invalidArgument("tracing needs a collector: start with --trace-url");
    return [value[0] ?? "OFF"];
  }

  #value<Key extends keyof Values>(model: string, key: Key): Values[Key] {
    return this.#byModel.get(model)?.[key] ?? this.#global[key];
  }

  readonly #attach = (): void => {
    if (!this.#exporter) return;
    for (const model of this.#registry.models()) {
      model.tracer = this.#value(model.info.name, "trace_level")[0] === "OFF" ? undefined : this.#trace;
    }
  };

  readonly #trace: Tracer = (info, request) => {
    const { trace, placed, caller } = request;
    // This node's router has handed the request back to the model whose span it already is.
    if (trace && placed && caller === undefined)
      return { traceparent: trace.traceparent, recordRun: trace.recordRun, end() {} };
    const flags = trace?.traceparent.match(TRACEPARENT)?.[1];
    const isSampled = flags ? Number.parseInt(flags, 16) & 1 : this.#samples(info.name);
    return isSampled ? (this.#exporter as SpanExporter).begin(info, request) : UNSAMPLED;
  };

  #samples(model: string): boolean {
    const seen = (this.#requestCounts.get(model) ?? 0) + 1;
    this.#requestCounts.set(model, seen);
    const own = this.#byModel.get(model);
    const counter = own?.trace_count === undefined ? this.#global : (own as Values);
    if (seen % this.#value(model, "trace_rate") !== 0 || counter.trace_count === 0) return false;
    if (counter.trace_count > 0) counter.trace_count--;
    return true;
  }
}
