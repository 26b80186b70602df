import { validateHeaderName, validateHeaderValue } from "node:http";
import { messageOf } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { toTritonModelConfig } from "../config/parser.js";
import { TritonModelConfig } from "../config/triton-model-config.js";
import type { WireRequest, WireResponse } from "../protocol/messages.js";
import { type Endpoint, parseEndpoint } from "./endpoint.js";
import { ClientValueError, ModelDoesntSupportBatchingError } from "./errors.js";
import { GrpcTransport } from "./grpc-transport.js";
import { HttpTransport } from "./http-transport.js";
import { addBatchAxis, type Inputs, stripBatchAxis, toTensors } from "./inputs.js";
import type { CallOptions, InferOptions, LoadOptions, ModelClientOptions, UnloadOptions } from "./options.js";
import { checkTimeout, PendingCalls } from "./pending-calls.js";
import { passes, waitUntilReady } from "./readiness.js";
import { SharedTask } from "./shared-task.js";
import type { Call, Probe, RequestHeaders, Transport } from "./transport.js";

const DEFAULT_INIT_TIMEOUT_MS = 300_000;
const DEFAULT_INFERENCE_TIMEOUT_MS = 60_000;

/**
 * Calls one model on a Triton or KServe v2 server. Any number of calls may be in flight at once.
 *
 * The constructor makes no connection: the first call waits for the model and reads its config.
 */
export class ModelClient {
  readonly modelName: string;
  readonly modelVersion: string;
  readonly #endpoint: Endpoint;
  readonly #transport: Transport;
  readonly #headers: RequestHeaders;
  readonly #initTimeoutMs: number;
  readonly #inferenceTimeoutMs: number;
  readonly #calls = new PendingCalls();
  readonly #init = new SharedTask((signal) => this.#initialise(this.#initTimeoutMs, signal));
  #config: TritonModelConfig | undefined;
  #requestCount = 0;
  #closing: Promise<void> | undefined;

  /** `url` is `http://`, `https://`, `grpc://` or `grpcs://`, or a bare `host:port`, which means HTTP. */
  constructor(url: string, modelName: string, options: ModelClientOptions = {}) {
    this.#endpoint = parseEndpoint(url);
    if (typeof modelName !== "string" || !modelName) throw new ClientValueError("a model name is needed");
    if (typeof options !== "object") throw new ClientValueError("pass the version as { modelVersion }");
    if (options.tls && !this.#endpoint.secure) {
      throw new ClientValueError(`the tls option needs an https:// or grpcs:// URL, got ${this.url}`);
    }
    this.modelName = modelName;
    this.modelVersion = String(options.modelVersion ?? "");
    this.#headers = mergeHeaders({}, options.headers);
    this.#initTimeoutMs = checkTimeout("initTimeoutMs", options.initTimeoutMs ?? DEFAULT_INIT_TIMEOUT_MS);
    this.#inferenceTimeoutMs = checkTimeout(
      "inferenceTimeoutMs",
      options.inferenceTimeoutMs ?? DEFAULT_INFERENCE_TIMEOUT_MS,
    );
    const model = { name: modelName, version: this.modelVersion };
    const TransportClass = this.#endpoint.protocol === "grpc" ? GrpcTransport : HttpTransport;
    this.#transport = new TransportClass({
      endpoint: this.#endpoint,
      model,
      tls: options.tls,
      headers: this.#headers,
      reuseStreams: options.reuseStreams ?? true,
    });
  }

  /** A client whose model is ready and whose config has been read: the opposite of lazy init. */
  static async connect(
    url: string,
    modelName: string,
    options: ModelClientOptions & Pick<CallOptions, "signal"> = {},
  ): Promise<ModelClient> {
    const client = new ModelClient(url, modelName, options);
    try {
      await client.modelConfig({ signal: options.signal });
      return client;
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  /** The server's URL with its scheme and port filled in. */
  get url(): string {
    return this.#endpoint.url;
  }

  /** Resolves once the server is live and ready. */
  waitForServer(options: CallOptions = {}): Promise<void> {
    return this.#wait(["live", "ready"], options);
  }

  /** Resolves once the server and the model are ready. */
  waitForModel(options: CallOptions = {}): Promise<void> {
    return this.#wait(["live", "ready", "model"], options);
  }

  /** Asks once, without waiting. */
  isModelReady(options: CallOptions = {}): Promise<boolean> {
    return passes(this.#control("asking about", () => this.#transport.probe("model"), options));
  }

  /** Waits for the model and reads its config, which is then kept until `loadModel` or `unloadModel`. */
  async modelConfig({ signal, timeoutMs }: CallOptions = {}): Promise<TritonModelConfig> {
    if (this.#config) return this.#config;
    if (timeoutMs !== undefined) return this.#initialise(timeoutMs, signal);
    return this.#calls.run(() => this.#init.join(), { timeoutMs: Infinity, signal, subject: "init" });
  }

  async isBatchingSupported(options?: CallOptions): Promise<boolean> {
    return (await this.modelConfig(options)).batching;
  }

  /** Runs one sample. On a model with a batch axis, it is added to the inputs and stripped from the outputs. */
  async inferSample(inputs: Inputs, options: InferOptions = {}): Promise<Tensors> {
    const config = this.#config ?? (await this.modelConfig(options));
    const sample = toTensors(inputs, config, false);
    const { outputs } = await this.#infer(config.batching ? addBatchAxis(sample) : sample, options);
    return config.batching ? stripBatchAxis(outputs) : outputs;
  }

  /** Runs a batch, whose rows lie along axis 0 of each input and output. */
  async inferBatch(inputs: Inputs, options: InferOptions = {}): Promise<Tensors> {
    const config = this.#config ?? (await this.modelConfig(options));
    if (!config.batching) throw new ModelDoesntSupportBatchingError(this.modelName);
    return (await this.#infer(toTensors(inputs, config, true), options)).outputs;
  }

  /** Sends the inputs in the model's full shapes, and returns the whole response: outputs, id, version and parameters. */
  async infer(inputs: Inputs, options: InferOptions = {}): Promise<WireResponse> {
    const config = this.#config ?? (await this.modelConfig(options));
    return this.#infer(toTensors(inputs, config, config.batching), options);
  }

  /** `inferSample` for a decoupled model, over gRPC. Leaving the loop cancels the request. */
  async *streamSample(inputs: Inputs, options: InferOptions = {}): AsyncIterable<Tensors> {
    const config = await this.modelConfig(options);
    const sample = toTensors(inputs, config, false);
    for await (const { outputs } of this.#stream(config.batching ? addBatchAxis(sample) : sample, options)) {
      yield config.batching ? stripBatchAxis(outputs) : outputs;
    }
  }

  /** The same for `inferBatch`. */
  async *streamBatch(inputs: Inputs, options: InferOptions = {}): AsyncIterable<Tensors> {
    if (!(await this.isBatchingSupported(options))) throw new ModelDoesntSupportBatchingError(this.modelName);
    for await (const { outputs } of this.stream(inputs, options)) yield outputs;
  }

  /** The same for `infer`. */
  async *stream(inputs: Inputs, options: InferOptions = {}): AsyncIterable<WireResponse> {
    const config = await this.modelConfig(options);
    yield* this.#stream(toTensors(inputs, config, config.batching), options);
  }

  /** Loads or reloads the model, on a server in explicit control mode. */
  async loadModel({ config, ...options }: LoadOptions = {}): Promise<void> {
    const request = { config: config && JSON.stringify(config) };
    await this.#control("loading", () => this.#transport.load(request), options);
    this.#config = undefined;
  }

  async unloadModel({ unloadDependents = false, ...options }: UnloadOptions = {}): Promise<void> {
    await this.#control("unloading", () => this.#transport.unload(unloadDependents), options);
    this.#config = undefined;
  }

  /** Fails the calls in flight and closes the connections. */
  close(): Promise<void> {
    this.#calls.close();
    this.#config = undefined;
    this.#closing ??= this.#transport.close();
    return this.#closing;
  }

  #wait(probes: readonly Probe[], { signal, timeoutMs = this.#initTimeoutMs }: CallOptions): Promise<void> {
    const model = { name: this.modelName, version: this.modelVersion };
    const ask = (probe: Probe) => this.#transport.probe(probe);
    return waitUntilReady(this.#calls, { url: this.url, model, probes, ask, timeoutMs, signal });
  }

  async #initialise(timeoutMs: number, signal: AbortSignal | undefined): Promise<TritonModelConfig> {
    const deadline = performance.now() + timeoutMs;
    // Not "ready": one model that fails or is being unloaded makes a whole Triton server unready.
    await this.#wait(["live", "model"], { timeoutMs, signal });
    const limits = { signal, timeoutMs: Math.max(1, Math.round(deadline - performance.now())) };
    const wire = await this.#control("reading the config of", () => this.#transport.config(), limits);
    const modelVersion = Number(this.modelVersion) || undefined;
    this.#config = new TritonModelConfig({ ...toTritonModelConfig(wire), modelVersion });
    return this.#config;
  }

  #control<T>(
    action: string,
    start: () => Call<T>,
    { signal, timeoutMs = this.#initTimeoutMs }: CallOptions,
  ): Promise<T> {
    return this.#calls.run(start, { timeoutMs, signal, subject: `${action} model '${this.modelName}'` });
  }

  #request(inputs: Tensors, options: InferOptions): WireRequest {
    const { parameters, outputs, priority, sequence } = options;
    const id = options.requestId ?? String(this.#requestCount++);
    return {
      inputs,
      id,
      parameters,
      outputs,
      priority,
      sequence,
      binaryOutputs: this.#endpoint.protocol === "http",
    };
  }

  #infer(inputs: Tensors, options: InferOptions): Promise<WireResponse> {
    const { headers, signal, timeoutMs = this.#inferenceTimeoutMs } = options;
    const request = this.#request(inputs, options);
    const start = () => this.#transport.infer(request, headers && mergeHeaders(this.#headers, headers));
    return this.#calls.run(start, { timeoutMs, signal, subject: "inference" });
  }

  #stream(inputs: Tensors, options: InferOptions): AsyncIterable<WireResponse> {
    const { headers, signal, timeoutMs = this.#inferenceTimeoutMs } = options;
    const stream = this.#transport.stream?.bind(this.#transport);
    if (!stream) throw new ClientValueError(`streams need a grpc:// or grpcs:// URL, got ${this.url}`);
    const start = () =>
      stream(this.#request(inputs, options), headers && mergeHeaders(this.#headers, headers));
    return this.#calls.follow(start, { timeoutMs, signal, subject: "waiting for the next response" });
  }
}

function mergeHeaders(base: RequestHeaders, added: RequestHeaders | undefined): RequestHeaders {
  if (!added) return base;
  const merged = { ...base };
  for (const name in added) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, added[name]);
    } catch (cause) {
      throw new ClientValueError(messageOf(cause), { cause });
    }
    merged[name.toLowerCase()] = added[name];
  }
  return merged;
}
