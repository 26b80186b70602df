import { codeOfHttpStatus } from "@pollen-ml/core";
import { type Dispatcher, Pool } from "undici";
import { parseConfigJson } from "../config/json.js";
import type { ModelConfig } from "../config/model-config.js";
import { Joiner } from "../protocol/chunks.js";
import { HEADER_LENGTH, type HttpBody, joinBody } from "../protocol/http-body.js";
import { decodeHttpResponse, encodeHttpRequest } from "../protocol/http-infer.js";
import type { WireRequest, WireResponse } from "../protocol/messages.js";
import type { Endpoint } from "./endpoint.js";
import { ClientValueError, ConnectionError, InferenceServerError } from "./errors.js";
import {
  type Call,
  type LoadRequest,
  MAX_RESPONSE_BYTES,
  type Probe,
  type RequestHeaders,
  type Transport,
  type TransportOptions,
  unreadableAnswer,
} from "./transport.js";

/** Calls beyond this many wait in the client for a free connection. */
const MAX_CONNECTIONS = 256;
const QUOTED_CHARACTERS = 200;

type Read<T> = (body: Buffer, headerLength: string | undefined) => T;

export class HttpTransport implements Transport {
  readonly #endpoint: Endpoint;
  readonly #pool: Pool;
  readonly #headers: RequestHeaders;
  readonly #paths: Readonly<Record<Probe | "config" | "infer" | "load" | "unload", string>>;

  constructor({ endpoint, model, tls, headers }: TransportOptions) {
    this.#headers = headers;
    this.#endpoint = endpoint;
    this.#pool = new Pool(`${endpoint.secure ? "https" : "http"}://${endpoint.authority}`, {
      connections: MAX_CONNECTIONS,
      connect: tls,
      maxResponseSize: MAX_RESPONSE_BYTES.max,
      // The client has its own timeouts.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const root = `${endpoint.pathPrefix}/v2`;
    const name = encodeURIComponent(model.name);
    const modelPath = `${root}/models/${name}${model.version && `/versions/${encodeURIComponent(model.version)}`}`;
    this.#paths = {
      live: `${root}/health/live`,
      ready: `${root}/health/ready`,
      model: `${modelPath}/ready`,
      config: `${modelPath}/config`,
      infer: `${modelPath}/infer`,
      load: `${root}/repository/models/${name}/load`,
      unload: `${root}/repository/models/${name}/unload`,
    };
  }

  probe(what: Probe): Call<boolean> {
    return this.#send(this.#paths[what], this.#headers, undefined, () => true);
  }

  config(): Call<ModelConfig> {
    const read = (body: Buffer) => parseConfigJson(body.toString(), { ignoreUnknownFields: true }).config;
    return this.#send(this.#paths.config, this.#headers, undefined, read);
  }

  infer(request: WireRequest, headers = this.#headers): Call<WireResponse> {
    return this.#send(this.#paths.infer, headers, encodeHttpRequest(request), decodeHttpResponse);
  }

  load(parameters: LoadRequest): Call<unknown> {
    return this.#send(
      this.#paths.load,
      this.#headers,
      joinBody(JSON.stringify({ parameters }), []),
      () => {},
    );
  }

  unload(unloadDependents: boolean): Call<unknown> {
    const json = JSON.stringify({ parameters: { unload_dependents: unloadDependents } });
    return this.#send(this.#paths.unload, this.#headers, joinBody(json, []), () => {});
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #send<T>(path: string, given: RequestHeaders, body: HttpBody | undefined, read: Read<T>): Call<T> {
    const headers: string[] = [];
    for (const name in given) headers.push(name, given[name]);
    if (body?.headerLength) headers.push(HEADER_LENGTH, String(body.headerLength));
    const isChunked = body !== undefined && body.chunks.length > 1;
    if (isChunked) headers.push("content-length", String(body.byteLength));

    const exchange = new Exchange(this.#endpoint, read);
    // undici takes any iterable as a body, though its types do not say so.
    const content = (isChunked ? body.chunks : body?.chunks[0]) as Uint8Array | undefined;
    this.#pool.dispatch({ path, method: body ? "POST" : "GET", headers, body: content }, exchange);
    return exchange;
  }
}

/** Collects one answer. A handler spares the stream that undici's `request` makes for each. */
class Exchange<T> implements Call<T>, Dispatcher.DispatchHandler {
  readonly result: Promise<T>;
  readonly #endpoint: Endpoint;
  readonly #read: Read<T>;
  #body: Joiner | undefined;
  #resolve!: (value: T) => void;
  #reject!: (error: unknown) => void;
  #controller: Dispatcher.DispatchController | undefined;
  #cancelled = false;
  #status = 0;
  #headerLength: string | undefined;

  constructor(endpoint: Endpoint, read: Read<T>) {
    this.#endpoint = endpoint;
    this.#read = read;
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  cancel(): void {
    this.#cancelled = true;
    this.#controller?.abort(new Error("cancelled"));
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#cancelled) this.cancel();
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, unknown>): void {
    this.#status = status;
    this.#headerLength = headers[HEADER_LENGTH] as string | undefined;
    this.#body = new Joiner(Number(headers["content-length"]), Number(this.#headerLength ?? 0));
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#body?.add(chunk);
  }

  onResponseEnd(): void {
    const body = (this.#body as Joiner).join();
    this.#body = undefined;
    try {
      if (this.#status === 200) this.#resolve(this.#read(body, this.#headerLength));
      else this.#reject(refusal(this.#status, body.toString()));
    } catch (error) {
      this.#reject(unreadableAnswer(this.#endpoint, error));
    }
  }

  onResponseError(_: unknown, error: NodeJS.ErrnoException): void {
    const isBadHeader = error.code === "UND_ERR_INVALID_ARG";
    this.#reject(
      isBadHeader ? new ClientValueError(error.message) : new ConnectionError(this.#endpoint.url, error),
    );
  }
}

function refusal(status: number, body: string): InferenceServerError {
  const message = errorField(body) ?? `HTTP ${status} ${body.slice(0, QUOTED_CHARACTERS)}`.trim();
  return new InferenceServerError(codeOfHttpStatus(status), message, { status });
}

/** Undefined for what a proxy sends in place of Triton's JSON. */
function errorField(body: string): string | undefined {
  try {
    const { error } = JSON.parse(body);
    return typeof error === "string" ? error : undefined;
  } catch {
    return undefined;
  }
}
