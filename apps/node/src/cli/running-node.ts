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
export async function callNode<T>({ url, headers }: Endpoint, path: string, body?: object): Promise<T> {
  const init = body
    ? {
        method: "POST",
        body: JSON.stringify(body),
        headers: { ...headers, "content-type": "application/json" },
      }
    : { headers };
  const response = await fetch(new URL(path, url), init).catch((error) => {
    throw new PollenError("UNAVAILABLE", `no node answers at ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (response.ok) return (await response.json()) as T;
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new PollenError(
    "INTERNAL",
    `${url} answered ${response.status}: ${(isJson && JSON.parse(text).error) || text}`,
  );
}
