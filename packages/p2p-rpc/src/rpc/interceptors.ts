import type { CallInfo, Interceptor } from "./types.js";

async function* awaitStream(reply: () => unknown): AsyncGenerator<unknown> {
  yield* (await reply()) as AsyncIterable<unknown>;
}

/** Whatever an interceptor or handler returns or throws, its caller sees a promise or an async iterable. */
function settle(call: CallInfo, reply: () => unknown): unknown {
  return call.method.responseStream ? awaitStream(reply) : (async () => reply())();
}

export function intercept(
  interceptors: readonly Interceptor[],
  request: unknown,
  call: CallInfo,
  last: (request: unknown) => unknown,
): unknown {
  const from = (index: number) => (passed: unknown) =>
    settle(call, () =>
      index < interceptors.length ? interceptors[index](passed, call, from(index + 1)) : last(passed),
    );
  return from(0)(request);
}
