import { invalidArgument, PollenError, throwIfAborted, toPollenError } from "@pollen-ml/core";
import type { Remote } from "../network/addresses.js";
import { type Attempt, Call } from "./call.js";
import { watchSignal, watchTimeout } from "./cancellation.js";
import { intercept } from "./interceptors.js";
import { decodeMessage, encodeMessage, writeAll, writeOne } from "./messages.js";
import type { CallOptions, Interceptor, Method, StubOptions } from "./types.js";

/** Starts a call at once if it can, and otherwise after dialling. */
export type OpenCall = (remote: Remote, method: Method, attempt: Attempt) => Call | Promise<Call>;

/** The calling side of every stub of one peer. */
export class Client {
  readonly #open: OpenCall;
  readonly #interceptors: readonly Interceptor[];

  constructor(open: OpenCall, interceptors: readonly Interceptor[]) {
    this.#open = open;
    this.#interceptors = interceptors;
  }

  bind(
    remote: Remote,
    method: Method,
    defaults: StubOptions,
  ): (request: unknown, options?: CallOptions) => unknown {
    const interceptors = [...(method.builtIn ? [] : this.#interceptors), ...(defaults.interceptors ?? [])];
    const invoke = (request: unknown, options: CallOptions) =>
      method.responseStream
        ? this.#receiveStream(remote, method, request, options)
        : this.#receiveOne(remote, method, request, options);
    return (request, given) => {
      const options = { signal: given?.signal, timeoutMs: given?.timeoutMs ?? defaults.timeoutMs };
      if (interceptors.length === 0) return invoke(request, options);
      const info = { method, remoteId: remote.id, signal: options.signal };
      return intercept(interceptors, request, info, (passed) => invoke(passed, options));
    };
  }

  async #receiveOne(
    remote: Remote,
    method: Method,
    request: unknown,
    options: CallOptions,
  ): Promise<unknown> {
    const starting = this.#start(remote, method, request, options);
    const call = starting instanceof Call ? starting : await starting;
    try {
      return decodeMessage(method, "response", await call.readOnly());
    } catch (error) {
      call.abort(toPollenError(error));
      throw error;
    }
  }

  async *#receiveStream(remote: Remote, method: Method, request: unknown, options: CallOptions) {
    const call = await this.#start(remote, method, request, options);
    try {
      for (let encoded = await call.read(); encoded; encoded = await call.read()) {
        yield decodeMessage(method, "response", encoded);
        throwIfAborted(options.signal);
      }
    } finally {
      if (!call.closed) call.abort(new PollenError("CANCELLED", "the caller stopped reading"));
    }
  }

  /** Opens the call, ties it to the signal and the timeout, and starts sending. */
  #start(
    remote: Remote,
    method: Method,
    request: unknown,
    { signal, timeoutMs }: CallOptions,
  ): Call | Promise<Call> {
    throwIfAborted(signal);
    if (timeoutMs !== undefined && !(timeoutMs >= 0)) {
      throw invalidArgument(`timeoutMs must be a number of at least 0, not ${timeoutMs}`);
    }
    const encoded = method.requestStream ? undefined : encodeMessage(method, "request", request);
    const attempt: Attempt = { deadline: timeoutMs === undefined ? Infinity : performance.now() + timeoutMs };
    const opening = this.#open(remote, method, attempt);

    let cancel: (error: PollenError) => void;
    const timer = watchTimeout(method.handle, timeoutMs, (error) => cancel(error));
    const unwatchSignal = signal && watchSignal(signal, (error) => cancel(error));
    const unwatch = () => {
      clearTimeout(timer);
      unwatchSignal?.();
    };
    const send = (call: Call) => {
      cancel = (error) => call.abort(error);
      if (timer || signal) call.onClose(unwatch);
      const sending = encoded ? writeOne(call, encoded) : writeAll(call, method, "request", request);
      sending.catch((error) => call.abort(toPollenError(error)));
      return call;
    };
    if (opening instanceof Call) return send(opening);

    return new Promise((resolve, reject) => {
      cancel = (error) => {
        attempt.failure = error;
        attempt.leaveQueue?.();
        unwatch();
        reject(error);
      };
      opening.then((call) => (attempt.failure ? call.abort(attempt.failure) : resolve(send(call))), cancel);
    });
  }
}
