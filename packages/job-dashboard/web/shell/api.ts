import { QueryCache, QueryClient, type UseQueryResult, useQuery } from "@tanstack/react-query";

export class RequestError extends Error {
  /** 0 when the node did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const isSignedOut = (error: unknown) =>
  error instanceof RequestError && [401, 403].includes(error.status);

export async function send(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(path, init).catch((error) => {
    if (init?.signal?.aborted) throw error;
    throw new RequestError(
      0,
      "The node does not answer. Check that `pollen serve` is running; this page keeps trying.",
    );
  });
  if (!response.ok) throw new RequestError(response.status, await response.text());
  return response;
}

export async function request<Reply>(
  path: string,
  init: RequestInit & { json?: unknown } = {},
): Promise<Reply> {
  const body = init.json === undefined ? undefined : { method: "POST", body: JSON.stringify(init.json) };
  return (await send(path, { ...body, ...init })).json();
}

export const SESSION = "api/version";

export const queries: QueryClient = new QueryClient({
  // The node is usually on this machine, so it answers also when the browser is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      if (isSignedOut(error) && queryKey[0] !== SESSION) void queries.resetQueries({ queryKey: [SESSION] });
    },
  }),
});

interface PollOptions<Reply> {
  /** While this is false of the reply, it is asked for again every second. */
  isFinal?(reply: Reply): boolean;
  /** Asks again when it changes. */
  version?: unknown;
  /** Shows the last reply while that to a new path is on its way. */
  keepPrevious?: boolean;
}

export function usePolled<Reply>(path: string, options: PollOptions<Reply> = {}): UseQueryResult<Reply> {
  return useQuery<Reply>({
    queryKey: options.version === undefined ? [path] : [path, options.version],
    queryFn: ({ signal }) => request(path, { signal }),
    refetchInterval: ({ state: { data, error } }) =>
      isSignedOut(error) || (!error && data && options.isFinal?.(data)) ? false : 1000,
    placeholderData: (previous, query) =>
      options.keepPrevious || query?.queryKey[0] === path ? previous : undefined,
  });
}

export const jobPath = (id: string, rest = "") => `api/jobs/${encodeURIComponent(id)}${rest}`;
