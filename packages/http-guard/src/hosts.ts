import { BlockList, isIP } from "node:net";
import { hostname as machineName } from "node:os";

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8, "ipv4");
loopback.addAddress("::1", "ipv6");

const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^:]+?)\.?)(?::\d*)?$/;

/** Drops the port, the brackets of an IPv6 address and a final dot. */
function nameOf(host: string): string {
  const match = HOST_AND_PORT.exec(host);
  return (match?.[1] ?? match?.[2] ?? host).toLowerCase();
}

/** Whether a name or an address, with or without a port, can only mean this machine. */
export function isLoopback(host: string): boolean {
  const name = nameOf(host);
  const family = isIP(name);
  if (family === 0) return name === "localhost" || name.endsWith(".localhost");
  return loopback.check(name, family === 4 ? "ipv4" : "ipv6");
}

const MAX_REMEMBERED_HOSTS = 64;

/**
 * Which `Host` headers a server answers to. The threat is DNS rebinding: a web page whose own name
 * is made to resolve to the server, so that the browser takes the two for one origin.
 */
export class HostPolicy {
  readonly #names: Set<string>;
  readonly #accepted = new Set<string>();
  #lastAccepted: string | undefined;
  #anyName: boolean;
  #anyAddress = false;

  constructor(allowedHosts: readonly string[]) {
    this.#names = new Set(allowedHosts.map(nameOf));
    this.#anyName = this.#names.has("*");
  }

  /** Other machines know the server by names that it cannot list. A rebound page lacks the token. */
  openToNetwork(hasToken: boolean): void {
    this.#anyName ||= hasToken;
    this.#anyAddress = true;
    this.#names.add(nameOf(machineName()));
  }

  allows(host: string): boolean {
    if (host === this.#lastAccepted || this.#anyName) return true;
    if (!this.#accepted.has(host)) {
      const name = nameOf(host);
      if (!(isLoopback(name) || this.#names.has(name) || (this.#anyAddress && isIP(name)))) return false;
      if (this.#accepted.size < MAX_REMEMBERED_HOSTS) this.#accepted.add(host);
    }
    this.#lastAccepted = host;
    return true;
  }
}
