import {
  defaultTextMapGetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { AlwaysOnSampler, BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { messageOf, toPollenError } from "@pollen-ml/core";
import type { InferRequest, ModelInfo, Span } from "@pollen-ml/model-runtime";
import type { TraceOptions } from "../options.js";

/** Makes OpenTelemetry spans of requests, and sends them to a collector. */
export class SpanExporter {
  readonly #provider: BasicTracerProvider;
  readonly #tracer: Tracer;
  readonly #propagator = new W3CTraceContextPropagator();

  constructor({ url, serviceName = process.env.OTEL_SERVICE_NAME ?? "pollen" }: TraceOptions) {
    this.#provider = new BasicTracerProvider({
      resource: resourceFromAttributes({ "service.name": serviceName }),
      sampler: new AlwaysOnSampler(),
      spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url }))],
    });
    this.#tracer = this.#provider.getTracer("pollen");
  }

  begin({ name, version }: ModelInfo, request: InferRequest): Span {
    const parent = this.#propagator.extract(
      ROOT_CONTEXT,
      { traceparent: request.trace?.traceparent },
      defaultTextMapGetter,
    );
    const attributes = {
      "triton.model_name": name,
      "triton.model_version": version,
      "triton.request_id": request.id,
      "pollen.caller": request.caller,
    };
    // A step of an ensemble is under a span of this process, which a caller's context is not.
    const kind = request.trace?.recordRun ? SpanKind.INTERNAL : SpanKind.SERVER;
    const span = this.#tracer.startSpan(name, { kind, attributes }, parent);
    const { traceId, spanId } = span.spanContext();
    const record = (part: string, startTime: number, endTime: number) =>
      this.#tracer.startSpan(part, { startTime }, trace.setSpan(ROOT_CONTEXT, span)).end(endTime);
    return {
      traceparent: `00-${traceId}-${spanId}-01`,
      recordRun(queuedAt, startedAt) {
        record("queue", queuedAt, startedAt);
        record("compute", startedAt, performance.now());
      },
      end(error) {
        if (error !== undefined) {
          const { code, message } = toPollenError(error);
          span.setAttribute("error.type", code).setStatus({ code: SpanStatusCode.ERROR, message });
        }
        span.end();
      },
    };
  }

  async stop(): Promise<void> {
    await this.#provider
      .shutdown()
      .catch((error) => process.emitWarning(`the last spans were not sent: ${messageOf(error)}`));
  }
}
