import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { codeOfHttpStatus, invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { send } from "./http.js";

export interface CallOptions {
  readonly signal?: AbortSignal;
}

interface Call extends CallOptions {
  readonly json?: unknown;
  readonly upload?: { readonly stream: Readable; readonly bytes: number };
}

/** How long a server may stay silent on a plain request. */
const TIMEOUT_MS = 120_000;
const ABNORMAL_CLOSURE = 1006;

/** Ray answers with a Python traceback, and with status 500 for two mistakes of the caller and while it starts. */
async function errorOf(response: IncomingMessage): Promise<PollenError> {
  const body = (await text(response)).trim();
  const cause = body.startsWith("Traceback")
    ? [...body.matchAll(/^[\w.]*(?:Error|Exception): (.*)/gm)].at(-1)
    : null;
  const message = cause?.[1] ?? (body || `the server answered ${response.statusCode}`);
  if (/submission_id .* already exists/.test(message)) return new PollenError("ALREADY_EXISTS", message);
  if (/non-terminal state/.test(message)) return new PollenError("FAILED_PRECONDITION", message);
  if (/^No available agent/.test(message) || response.statusCode === 504)
    return new PollenError("UNAVAILABLE", message);
  return new PollenError(codeOfHttpStatus(response.statusCode as number), message);
}

export function parseAddress(address: string): URL {
  const url = address.includes("://") ? address : `http://${address}`;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw invalidArgument(`'${address}' is not the address of a dashboard, such as http://127.0.0.1:8265`);
  }
  return new URL(url.replace(/\/*$/, "/"));
}

/** HTTP and WebSocket calls to one server, with its errors as `PollenError`s. */
export class Connection {
  readonly base: URL;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(address: string, headers: Readonly<Record<string, string>>) {
    this.base = parseAddress(address);
    this.#headers = headers;
  }

  async request(method: string, path: string, { json, upload, signal }: Call = {}): Promise<IncomingMessage> {
    const headers = {
      ...this.#headers,
      ...(json !== undefined && { "content-type": "application/json" }),
      ...(upload && { "content-length": upload.bytes }),
    };
    const options = { method, headers, signal, timeout: TIMEOUT_MS };
    const response = await send(
      new URL(path, this.base),
      options,
      upload?.stream ?? JSON.stringify(json),
    ).catch((error) => this.#unreachable(error, signal));
    if ((response.statusCode as number) >= 300) throw await errorOf(response);
    return response;
  }

  async json<Reply>(method: string, path: string, call: Call = {}): Promise<Reply> {
    const response = await this.request(method, path, call);
    const body = await text(response).catch((error) => this.#unreachable(error, call.signal));
    try {
      return JSON.parse(body);
    } catch {
      throw new PollenError(
        "FAILED_PRECONDITION",
        `${this.base.origin} is not a jobs server: its reply is not JSON`,
      );
    }
  }

  /** Yields text messages, no faster than the caller takes them, until the server closes properly. */
  async *messages(path: string, { signal }: CallOptions = {}): AsyncGenerator<string> {
    const { WebSocket, createWebSocketStream } = await import("ws");
    const socket = new WebSocket(new URL(path, this.base), {
      headers: this.#headers,
      handshakeTimeout: TIMEOUT_MS,
      // Offered compression, Ray's dashboard fails to read its own backend and closes as if the log were empty.
      perMessageDeflate: false,
    });
    const stream = createWebSocketStream(socket, { readableObjectMode: true, signal });
    socket.on("unexpected-response", (_request, response) => {
      void errorOf(response)
        .catch((error) => error)
        .then((error) => stream.destroy(error));
    });
    const closed = once(socket, "close").catch(() => [ABNORMAL_CLOSURE]);
    try {
      for await (const message of stream) yield String(message);
      if ((await closed)[0] === ABNORMAL_CLOSURE) throw new Error("the connection was lost");
    } catch (error) {
      if (error instanceof PollenError) throw error;
      this.#unreachable(error, signal);
    } finally {
      socket.terminate();
    }
  }

  #unreachable(cause: unknown, signal?: AbortSignal): never {
    signal?.throwIfAborted();
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    throw new PollenError("UNAVAILABLE", `no jobs server answers at ${this.base.origin}: ${reason}`, {
      cause,
    });
  }
}
