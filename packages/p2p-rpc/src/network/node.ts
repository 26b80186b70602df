import "../polyfills.js";
import { setImmediate } from "node:timers/promises";
import { circuitRelayServer, circuitRelayTransport } from "@libp2p/circuit-relay-v2";
import { identify, identifyPush } from "@libp2p/identify";
import type { Libp2p, PrivateKey } from "@libp2p/interface";
import { type KadDHTComponents, kadDHT, passthroughMapper } from "@libp2p/kad-dht";
import { ping } from "@libp2p/ping";
import { tcp } from "@libp2p/tcp";
import { invalidArgument } from "@pollen-ml/core";
import { BlackHoleDatastore } from "datastore-core/black-hole";
import { createLibp2p } from "libp2p";
import { parseMultiaddr } from "./addresses.js";
import { type EncrypterFactory, type Encryption, encrypter } from "./encryption.js";
import type { Duty } from "./keeper.js";
import { logger } from "./logger.js";
import { multiplexer } from "./multiplexer.js";
import { guardedWebSockets } from "./websockets.js";

export interface NetworkOptions {
  /** Multiaddrs, TCP or WebSocket. Default: a free TCP port on 127.0.0.1. Empty for a peer that only dials. */
  readonly listen?: readonly string[];
  /** Multiaddrs to tell other peers instead of those listened on. */
  readonly announce?: readonly string[];
  /** In order of preference. Default: Noise, then TLS. */
  readonly encryption?: readonly Encryption[];
  /** Carries traffic for peers that cannot be dialled. Default false. */
  readonly relayServer?: boolean;
  /** Web pages that may connect to a WebSocket address, such as `https://example.org`. Default: none. */
  readonly allowedOrigins?: readonly string[];
}

const MAX_CONNECTIONS = 1000;
const MAX_HANDSHAKES = 256;
const MAX_RELAYED_PEERS = 256;
const SWEEP_MS = 3600 * 1000;
/** Several services may ping at once, and a peer that runs libp2p's monitor hangs up if its ping is refused. */
const PING_STREAMS = 32;
/** Identify lists every handle, and a peer whose list is refused is never routed to. The default is 8 KiB. */
const IDENTIFY = { maxMessageSize: 2 ** 18 };

/** kad-dht for finding addresses only. With nowhere to put records, it cannot be made to hold any. */
function peerRouting(components: KadDHTComponents) {
  const options = { clientMode: false, peerInfoMapper: passthroughMapper, allowQueryWithZeroPeers: true };
  return kadDHT(options)(Object.create(components, { datastore: { value: new BlackHoleDatastore() } }));
}

/** A libp2p node that is not yet started. It has no discovery and no bootstrap list, so it dials no one unasked. */
export async function createNode(
  privateKey: PrivateKey,
  options: NetworkOptions,
  gate: (encrypter: EncrypterFactory) => EncrypterFactory = (open) => open,
): Promise<Libp2p> {
  const { listen = ["/ip4/127.0.0.1/tcp/0"], announce = [], encryption = ["noise", "tls"] } = options;
  if (encryption.length === 0) throw invalidArgument("encryption must name noise, tls or both");
  const canonical = (address: string) => parseMultiaddr(address).toString();
  const relay = circuitRelayServer({
    // The default limit of 128 KiB for each connection would cut the first tensor short.
    reservations: { maxReservations: MAX_RELAYED_PEERS, applyDefaultLimit: false },
  });
  return createLibp2p({
    start: false,
    privateKey,
    logger,
    addresses: { listen: listen.map(canonical), announce: announce.map(canonical) },
    transports: [tcp(), guardedWebSockets(options.allowedOrigins ?? []), circuitRelayTransport()],
    connectionEncrypters: encryption.map(encrypter).map(gate),
    streamMuxers: [multiplexer],
    // The multiplexer has its own.
    connectionMonitor: { enabled: false },
    connectionManager: {
      maxConnections: MAX_CONNECTIONS,
      maxIncomingPendingConnections: MAX_HANDSHAKES,
      // Per host and second. Many peers may share a machine or a NAT.
      inboundConnectionThreshold: MAX_HANDSHAKES,
    },
    services: {
      identify: identify(IDENTIFY),
      identifyPush: identifyPush(IDENTIFY),
      ping: ping({ maxInboundStreams: PING_STREAMS, maxOutboundStreams: PING_STREAMS }),
      routing: peerRouting,
      ...(options.relayServer ? { relay } : {}),
    },
  });
}

/** libp2p frees what it knows of a long-gone peer only on reading it, and a passer-by is never read again. */
export function peerStoreSweeps(libp2p: Libp2p): () => Duty[] {
  let sweptAt = Date.now();
  function run() {
    sweptAt = Date.now();
    return libp2p.peerStore.all();
  }
  return () => (Date.now() - sweptAt < SWEEP_MS ? [] : [{ key: "sweep", run }]);
}

interface Debouncers {
  components: { addressManager: { _updatePeerStoreAddresses: { stop(): void } } };
  services: { identifyPush: { _push: { stop(): void } } };
}

/** Stopping makes libp2p start two timers, which would keep the process alive for up to two seconds. */
export async function stopNode(libp2p: Libp2p): Promise<void> {
  await libp2p.stop();
  await setImmediate();
  const { components, services } = libp2p as unknown as Debouncers;
  components.addressManager._updatePeerStoreAddresses.stop();
  services.identifyPush._push.stop();
}
