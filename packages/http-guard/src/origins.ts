import type { IncomingMessage } from "node:http";
import { invalidArgument } from "@pollen-ml/core";

/** Which web pages may call a server: its own and the listed ones. Other programs send no origin. */
export class OriginPolicy {
  readonly #origins: Set<string>;

  constructor(allowedOrigins: readonly string[]) {
    this.#origins = new Set(allowedOrigins.map(normalizeOrigin));
  }

  allows({ headers, method }: IncomingMessage): boolean {
    const { origin } = headers;
    if (origin !== undefined) {
      const host = headers.host?.toLowerCase();
      return origin === `http://${host}` || origin === `https://${host}` || this.#origins.has(origin);
    }
    // Images, scripts and frames are fetched without an Origin. Following a link is harmless.
    const site = headers["sec-fetch-site"];
    if (site === undefined || site === "same-origin" || site === "none") return true;
    return method === "GET" && headers["sec-fetch-dest"] === "document";
  }
}

function normalizeOrigin(text: string): string {
  const origin = URL.canParse(text) ? new URL(text).origin : "null";
  if (origin === "null") {
    throw invalidArgument(`'${text}' in allowedOrigins is not an origin such as https://example.com`);
  }
  return origin;
}
