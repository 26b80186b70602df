import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import { base58btc } from "multiformats/bases/base58";
import protobufjs from "protobufjs/light.js";
import { type Codec, protobuf } from "../rpc/codecs.js";
import { builtIn, defineService } from "../rpc/service.js";

/** The sender's node id. A node in client mode leaves it out, and so stays out of routing tables. */
export interface NodeInfo {
  nodeId?: Uint8Array;
}

interface FromNode {
  peer?: NodeInfo | null;
}

export interface PingRequest extends FromNode {
  validate?: boolean;
}

export interface PingResponse extends FromNode {
  dhtTime: number;
  available: boolean;
}

/** Parallel arrays, with one entry for each record. */
export interface StoreRequest extends FromNode {
  keys: Uint8Array[];
  subkeys: Uint8Array[];
  values: Uint8Array[];
  expirationTime: number[];
  inCache: boolean[];
}

export interface StoreResponse extends FromNode {
  storeOk: boolean[];
}

export interface FindRequest extends FromNode {
  keys: Uint8Array[];
}

export const Found = { NOTHING: 0, VALUE: 1, DICTIONARY: 2 } as const;

export interface FindResult {
  type: number;
  value?: Uint8Array;
  expirationTime?: number;
  nearestNodeIds: Uint8Array[];
  nearestPeerIds: Uint8Array[];
}

export interface FindResponse extends FromNode {
  results: FindResult[];
}

const field = (id: number, type: string) => ({ id, type });
const list = (id: number, type: string) => ({ id, type, rule: "repeated" });

// Field 1 of each request and response is hivemind's optional authorisation, which private swarms replace.
const schema = protobufjs.Root.fromJSON({
  nested: {
    NodeInfo: { fields: { nodeId: field(1, "bytes") } },
    PingRequest: { fields: { peer: field(2, "NodeInfo"), validate: field(3, "bool") } },
    PingResponse: {
      fields: { peer: field(2, "NodeInfo"), dhtTime: field(4, "double"), available: field(5, "bool") },
    },
    StoreRequest: {
      fields: {
        keys: list(2, "bytes"),
        subkeys: list(3, "bytes"),
        values: list(4, "bytes"),
        expirationTime: list(5, "double"),
        inCache: list(6, "bool"),
        peer: field(7, "NodeInfo"),
      },
    },
    StoreResponse: { fields: { storeOk: list(2, "bool"), peer: field(3, "NodeInfo") } },
    FindRequest: { fields: { keys: list(2, "bytes"), peer: field(3, "NodeInfo") } },
    FindResult: {
      fields: {
        type: field(1, "int32"),
        value: field(2, "bytes"),
        expirationTime: field(3, "double"),
        nearestNodeIds: list(4, "bytes"),
        nearestPeerIds: list(5, "bytes"),
      },
    },
    FindResponse: { fields: { results: list(2, "FindResult"), peer: field(3, "NodeInfo") } },
  },
});

/** What hivemind carries. It holds between Pollen peers too, as a list decodes to many times its size. */
const MESSAGE_LIMIT: Limit = { name: "MESSAGE_LIMIT", max: 4 * 2 ** 20, unit: "bytes" };

function message<T>(name: string): Codec<T> {
  const codec = protobuf<T>(schema.lookupType(name));
  const checked = (bytes: Uint8Array) => {
    checkLimit("a DHT message", bytes.length, MESSAGE_LIMIT);
    return bytes;
  };
  return { encode: (value) => checked(codec.encode(value)), decode: (bytes) => codec.decode(checked(bytes)) };
}

export const DhtProtocol = builtIn(
  defineService("DHTProtocol", {
    rpc_ping: {
      request: message<PingRequest>("PingRequest"),
      response: message<PingResponse>("PingResponse"),
    },
    rpc_store: {
      request: message<StoreRequest>("StoreRequest"),
      response: message<StoreResponse>("StoreResponse"),
    },
    rpc_find: {
      request: message<FindRequest>("FindRequest"),
      response: message<FindResponse>("FindResponse"),
    },
  }),
);

export interface DhtMessages {
  rpc_ping: [PingRequest, PingResponse];
  rpc_store: [StoreRequest, StoreResponse];
  rpc_find: [FindRequest, FindResponse];
}

export type DhtMethod = keyof DhtMessages;

/** Carries one request to a node. It rejects if no answer comes in time, and is all the network that a node needs. */
export type DhtTransport = <M extends DhtMethod>(
  peerId: string,
  method: M,
  request: DhtMessages[M][0],
  /** The node that named `peerId`, if that is all that is known of it. */
  referrer?: string,
) => Promise<DhtMessages[M][1]>;

/** The longest multihash that libp2p uses as a peer id. */
const MAX_PEER_ID_BYTES = 44;

export function peerIdToBytes(peerId: string): Uint8Array {
  return base58btc.baseDecode(peerId);
}

export function peerIdFromBytes(bytes: Uint8Array): string {
  if (bytes.length > MAX_PEER_ID_BYTES) throw invalidArgument(`a peer id cannot have ${bytes.length} bytes`);
  return base58btc.baseEncode(bytes);
}
