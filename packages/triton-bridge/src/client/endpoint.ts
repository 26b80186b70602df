import { InvalidUrlError } from "./errors.js";

export interface Endpoint {
  readonly protocol: "http" | "grpc";
  readonly secure: boolean;
  /** `host:port`. */
  readonly authority: string;
  /** HTTP: what a proxy puts before `/v2`. */
  readonly pathPrefix: string;
  /** The whole URL, with defaults filled in. */
  readonly url: string;
}

const SCHEMES = new Map<string, Pick<Endpoint, "protocol" | "secure"> & { port: number }>([
  ["http", { protocol: "http", secure: false, port: 8000 }],
  ["https", { protocol: "http", secure: true, port: 443 }],
  ["grpc", { protocol: "grpc", secure: false, port: 8001 }],
  ["grpcs", { protocol: "grpc", secure: true, port: 443 }],
]);

export function parseEndpoint(given: string): Endpoint {
  const refuse = (problem: string) =>
    new InvalidUrlError(`invalid server URL '${String(given).replace(/[^/]*@/, "...@")}': ${problem}`);
  const [, written = "http", rest] = String(given)
    .trim()
    .match(/^(?:([^/]*):\/\/)?(.*)$/s) as string[];
  const scheme = written.toLowerCase();
  const defaults = SCHEMES.get(scheme);
  if (!defaults) throw refuse(`the scheme must be one of ${[...SCHEMES.keys()].join(", ")}`);
  // Under a scheme that it does not know, URL keeps a written port 80 or 443.
  const url = typeof given === "string" ? URL.parse(`any://${rest}`) : null;
  if (!url?.hostname || !URL.canParse(`http://${url.host}`)) throw refuse("expected host:port");
  if (url.username || url.password) throw refuse("pass credentials in the `headers` option");
  if (url.search || url.hash) throw refuse("it cannot have a query or fragment");

  const { protocol, secure, port } = defaults;
  const pathPrefix = url.pathname.replace(/\/+$/, "");
  if (pathPrefix && protocol === "grpc") throw refuse("a gRPC address cannot have a path");
  const authority = `${url.hostname}:${url.port || port}`;
  return { protocol, secure, authority, pathPrefix, url: `${scheme}://${authority}${pathPrefix}` };
}
