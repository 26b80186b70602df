import { createHash } from "node:crypto";
import { peerIdFromPrivateKey } from "@libp2p/peer-id";
import { unavailable } from "../errors.js";
import type { Codec } from "../rpc/codecs.js";
import { DhtNode } from "./node.js";
import { type DhtMethod, DhtProtocol, type DhtTransport, peerIdFromBytes } from "./protocol.js";
import type { DhtNodeOptions } from "./types.js";

export interface DhtMessageEvent {
  readonly from: string;
  readonly to: string;
  readonly method: DhtMethod;
  readonly kind: "request" | "response";
  /** The size of its protobuf. */
  readonly bytes: number;
}

/** DHT nodes joined in memory, for tests and simulations. Messages are still encoded and decoded. */
export class MemoryDhtNetwork {
  /** By peer id. Delete a node to kill it. */
  readonly nodes = new Map<string, DhtNode>();
  readonly #onMessage?: (event: DhtMessageEvent) => unknown;
  #added = 0;

  /** `onMessage` sees every message. It may return a promise to delay it, or throw to lose it. */
  constructor({ onMessage }: { onMessage?: (event: DhtMessageEvent) => unknown } = {}) {
    this.#onMessage = onMessage;
  }

  /** Without a `privateKey`, the nth node has the same id in every run. Call `bootstrap` on it to join. */
  addNode(options: Partial<Omit<DhtNodeOptions, "transport" | "peerId">> = {}): DhtNode {
    const sha256Multihash = Buffer.concat([
      Buffer.of(0x12, 32),
      createHash("sha256")
        .update(`${this.#added++}`)
        .digest(),
    ]);
    const peerId = options.privateKey
      ? peerIdFromPrivateKey(options.privateKey).toString()
      : peerIdFromBytes(sha256Multihash);
    const node = new DhtNode({ ...options, peerId, transport: this.#transportOf(peerId) });
    this.nodes.set(peerId, node);
    return node;
  }

  #transportOf(from: string): DhtTransport {
    return async (to, method, request) => {
      const received = await this.#carry({ from, to, method, kind: "request" }, request);
      const node = this.nodes.get(to);
      if (!node || !this.nodes.has(from)) throw unavailable(`${to} does not answer`);
      const response = await node.servicer[method](received as never, { remoteId: from });
      return this.#carry({ from: to, to: from, method, kind: "response" }, response) as never;
    };
  }

  async #carry(event: Omit<DhtMessageEvent, "bytes">, message: unknown): Promise<unknown> {
    const codec: Codec<unknown> = DhtProtocol.methods[event.method][event.kind];
    const encoded = codec.encode(message);
    await this.#onMessage?.({ ...event, bytes: encoded.length });
    return codec.decode(encoded);
  }
}
