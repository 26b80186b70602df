import { invalidArgument, PollenError, toPollenError } from "@pollen-ml/core";
import type { Call } from "./call.js";
import { watchTimeout } from "./cancellation.js";
import { intercept } from "./interceptors.js";
import { decodeMessage, encodeMessage, writeAll, writeOne } from "./messages.js";
import { methodsOf, type Service } from "./service.js";
import type { CallContext, Interceptor, Method, ServeOptions } from "./types.js";

type AnyHandler = (request: unknown, context: CallContext) => unknown;

interface Route {
  readonly method: Method;
  readonly handler: AnyHandler;
}

class Context implements CallContext {
  readonly #call: Call;
  #signal?: AbortSignal;

  constructor(
    call: Call,
    readonly method: Method,
    readonly remoteId: string,
    readonly deadline: number | undefined,
  ) {
    this.#call = call;
  }

  // Made on first use: an AbortSignal costs about as much as the rest of a small call.
  get signal(): AbortSignal {
    if (!this.#signal) {
      const call = this.#call;
      const controller = new AbortController();
      this.#signal = controller.signal;
      call.onClose(() => call.error && controller.abort(call.error));
    }
    return this.#signal;
  }
}

async function* readRequests(call: Call, method: Method): AsyncGenerator<unknown> {
  for (let encoded = await call.read(); encoded; encoded = await call.read()) {
    if (call.error) throw call.error;
    yield decodeMessage(method, "request", encoded);
  }
}

function routesOf(service: Service, handlers: object, namespace?: string): Route[] {
  const routes = methodsOf(service, namespace).map((method) => {
    const handler = (handlers as Record<string, unknown> | undefined)?.[method.name];
    if (typeof handler !== "function") throw invalidArgument(`no handler was given for ${method.handle}`);
    return { method, handler: handler.bind(handlers) };
  });
  const stray = Object.keys(handlers).find((name) => name.startsWith("rpc_") && !(name in service.methods));
  if (stray) throw invalidArgument(`${service.name} does not declare ${stray}`);
  return routes;
}

/** The handlers of one peer. Both framings hand their calls to it. */
export class Server {
  readonly #routes = new Map<string, Route>();
  readonly #interceptors: readonly Interceptor[];

  constructor(interceptors: readonly Interceptor[]) {
    this.#interceptors = interceptors;
  }

  /** Adds all of the service's methods, or none. */
  add(service: Service, handlers: object, options: ServeOptions): Method[] {
    const routes = routesOf(service, handlers, options.namespace);
    const taken = routes.find(({ method }) => this.#routes.has(method.handle));
    if (taken) throw new PollenError("ALREADY_EXISTS", `${taken.method.handle} is already served`);
    for (const { method, handler } of routes) {
      const interceptors = [...(method.builtIn ? [] : this.#interceptors), ...(options.interceptors ?? [])];
      const intercepted: AnyHandler = (request, context) =>
        intercept(interceptors, request, context, (passed) => handler(passed, context));
      this.#routes.set(method.handle, { method, handler: interceptors.length > 0 ? intercepted : handler });
    }
    return routes.map((route) => route.method);
  }

  remove(method: Method): void {
    this.#routes.delete(method.handle);
  }

  /** Never rejects: a failure goes to the caller. */
  async answer(call: Call, handle: string, remoteId: string, timeoutMs?: number): Promise<void> {
    try {
      const route = this.#routes.get(handle);
      if (!route) throw notServed(handle);
      const { method, handler } = route;
      const timer = watchTimeout(handle, timeoutMs, (error) => call.abort(error));
      if (timer) call.onClose(() => clearTimeout(timer));
      const context = new Context(call, method, remoteId, timeoutMs && Date.now() + timeoutMs);

      const request = method.requestStream
        ? readRequests(call, method)
        : decodeMessage(method, "request", await call.readOnly());
      if (call.closed) return;
      const reply = await handler(request, context);
      if (method.responseStream) await writeAll(call, method, "response", reply);
      else await writeOne(call, encodeMessage(method, "response", reply));
    } catch (error) {
      call.abort(toPollenError(error));
    }
  }
}

export function notServed(handle: string): PollenError {
  return new PollenError("UNSUPPORTED", `the peer does not serve ${handle}`);
}
