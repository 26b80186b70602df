export { msgpack } from "@pollen-ml/tensor-serialization/hivemind";
export { type CreateDhtOptions, createDht, type Dht } from "./dht/dht.js";
export { dhtId } from "./dht/ids.js";
export type { LookupResult } from "./dht/lookup.js";
export { type DhtMessageEvent, MemoryDhtNetwork } from "./dht/memory-network.js";
export { DhtNode } from "./dht/node.js";
export { peerSubkey, rsaSubkey } from "./dht/ownership.js";
export { type DhtMethod, DhtProtocol, type DhtTransport } from "./dht/protocol.js";
export type { DhtRecord } from "./dht/records.js";
export type {
  DhtEntry,
  DhtNodeOptions,
  DhtOptions,
  DhtValue,
  GetOptions,
  StoreOptions,
} from "./dht/types.js";
export type { RecordValidator } from "./dht/validators.js";
export { JoinError, type JoinFailure, RemoteError } from "./errors.js";
export { createPeer, type Peer, type PeerOptions, type Registration } from "./peer.js";
export { bytes, type Codec, protobuf } from "./rpc/codecs.js";
export { defineService, type Service } from "./rpc/service.js";
export type {
  CallContext,
  CallInfo,
  CallOptions,
  Handler,
  Handlers,
  Interceptor,
  Method,
  MethodDeclaration,
  MethodDeclarations,
  ServeOptions,
  Streamable,
  Stub,
  StubMethod,
  StubOptions,
} from "./rpc/types.js";
export type { InviteOptions } from "./swarm/founder.js";
export type { SwarmOptions } from "./swarm/membership.js";
export type { Member, Swarm } from "./swarm/swarm.js";
