import { messageOf, PollenError } from "@pollen-ml/core";
import { DataDirectory } from "../data-directory.js";
import type { NodeOptions } from "./options.js";

export interface Endpoint {
  readonly url: string;
  /** Holds the token, where there is one. */
  readonly headers: Readonly<Record<string, string>>;
}

export function endpoint(url: string, token: string | undefined): Endpoint {
  return {
    url: url.includes("://") ? url : `http://${url}`,
    headers: token ? { authorization: `Bearer ${token}` } : {},
  };
}

/** The inference port of the node that a command is meant for. A stored token never goes to `--url`. */
export function findNode({ dataDir, url, token }: NodeOptions): Endpoint {
  if (url) return endpoint(url, token);
  const record = new DataDirectory(dataDir).readRecord();
  return endpoint(record.http, record.token);
}

/** Calls a JSON route, posting `body` if there is one. */
export async function callNode<T>(node: Endpoint, path: string, body?: object): Promise<T> {
  return (await (await requestNode(node, path, body)).json()) as T;
}

/** A successful response, whose body is yet to be read. */
export async function requestNode(
  { url, headers }: Endpoint,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Response> {
  const init = body
    ? {
        method: "POST",
        body: JSON.stringify(body),
        headers: { ...headers, "content-type": "application/json" },
      }
    : { headers };
  const response = await fetch(new URL(path, url), { ...init, signal }).catch((error) => {
    throw new PollenError("UNAVAILABLE", `no node answers at ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (response.ok) return response;
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  const error = isJson && JSON.parse(text).error;
  throw new PollenError("INTERNAL", `${url} answered ${response.status}: ${error?.message || error || text}`);
}
