import { invalidArgument } from "@pollen-ml/core";
import { parseRemote } from "../network/addresses.js";
import type { Peer } from "../peer.js";
import type { Codec } from "./codecs.js";
import type { Method, MethodDeclaration, MethodDeclarations, Stub, StubOptions } from "./types.js";

export interface Service<D extends MethodDeclarations = MethodDeclarations> {
  readonly name: string;
  readonly methods: D;
  /** `remote` is a peer id, or a multiaddr that ends in one. Nothing is dialled before the first call. */
  getStub(peer: Peer, remote: string, options?: StubOptions): Stub<D>;
}

const SERVICE_NAME = /^[A-Za-z_]\w{0,127}$/;
const METHOD_NAME = /^rpc_\w{1,124}$/;
// multistream-select ends a protocol id with a newline and allows 1,024 bytes.
const NAMESPACE = /^\P{Cc}{1,180}$/u;

function isCodec(codec: Codec<unknown> | undefined): boolean {
  return typeof codec?.encode === "function" && typeof codec.decode === "function";
}

function checkDeclaration(handle: string, name: string, declaration: MethodDeclaration): void {
  if (!METHOD_NAME.test(name)) throw invalidArgument(`${handle}: a method's name must start with rpc_`);
  for (const side of ["request", "response"] as const) {
    if (!isCodec(declaration?.[side]))
      throw invalidArgument(`${handle}: ${side} must have encode and decode`);
  }
  for (const [field, value] of Object.entries(declaration)) {
    if (field === "request" || field === "response") continue;
    if (field !== "requestStream" && field !== "responseStream") {
      throw invalidArgument(`${handle}: unknown field '${field}'`);
    }
    if (typeof (value ?? false) !== "boolean")
      throw invalidArgument(`${handle}: ${field} must be true or false`);
  }
}

const builtIns = new WeakSet<Service>();

export function builtIn<D extends MethodDeclarations>(service: Service<D>): Service<D> {
  builtIns.add(service);
  return service;
}

export function methodsOf(declared: Service, namespace?: string): Method[] {
  const { name: service, methods } = declared;
  if (namespace !== undefined && !NAMESPACE.test(namespace)) {
    throw invalidArgument(`${service}: a namespace is 1 to 180 characters, none of them a control character`);
  }
  const prefix = namespace === undefined ? service : `${namespace}::${service}`;
  return Object.entries(methods).map(([name, declaration]) => ({
    name,
    handle: `${prefix}.${name}`,
    builtIn: builtIns.has(declared),
    request: declaration.request,
    response: declaration.response,
    requestStream: declaration.requestStream ?? false,
    responseStream: declaration.responseStream ?? false,
  }));
}

/** `name` is the name of the servicer's class on the Python side. */
export function defineService<const D extends MethodDeclarations>(name: string, methods: D): Service<D> {
  if (typeof name !== "string" || !SERVICE_NAME.test(name)) {
    throw invalidArgument(`'${name}' is not a service name: use letters, digits and underscores`);
  }
  const declarations = Object.entries(methods ?? {});
  if (declarations.length === 0) throw invalidArgument(`${name} declares no methods`);
  for (const [method, declaration] of declarations)
    checkDeclaration(`${name}.${method}`, method, declaration);

  const service: Service<D> = {
    name,
    methods,
    getStub(peer, remote, options = {}) {
      const target = parseRemote(remote);
      const bound = methodsOf(service, options.namespace).map((method) => [
        method.name,
        peer.client.bind(target, method, options),
      ]);
      return Object.fromEntries(bound);
    },
  };
  return service;
}
