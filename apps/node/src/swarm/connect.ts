import { lookup } from "node:dns/promises";
import { existsSync, readFileSync } from "node:fs";
import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import { createPeer, type Peer } from "@pollen-ml/p2p-rpc";
import type { ServeOptions } from "../commands/serve.js";
import type { DataDirectory } from "../data-directory.js";
import { DEFAULT_P2P_PORT, MEMBERSHIP_FILE, openSwarmPeers } from "./flags.js";

const PORT_FILE = "p2p-port";
/** As over gRPC, so that what a node accepts it can also pass on. Strangers get p2p-rpc's default. */
const MEMBER_MESSAGE_BYTES = 512 * 2 ** 20;

/** Starts the node's peer, and founds, joins or rejoins its swarm. */
export async function connectPeer(
  options: ServeOptions,
  folder: DataDirectory,
  signal: AbortSignal,
): Promise<Peer> {
  const initialPeers = openSwarmPeers(options);
  const { address, family } = await lookup(options.p2pHost).catch((cause) => {
    throw invalidArgument(`--p2p-host: cannot resolve '${options.p2pHost}'`, { cause });
  });
  const maxMessageBytes = options.maxRequestBytes ?? (initialPeers ? undefined : MEMBER_MESSAGE_BYTES);
  const start = (port: number) =>
    createPeer({
      listen: [`/ip${family}/${address}/tcp/${port}`],
      announce: options.announce,
      identityPath: folder.file("identity"),
      initialPeers,
      swarm: initialPeers ? undefined : { statePath: folder.file(MEMBERSHIP_FILE), invite: options.join },
      // The limit is also on replies, which a small limit on requests must not cut short.
      ...(maxMessageBytes &&
        maxMessageBytes > 2 ** 26 && { maxMessageBytes, maxBufferedBytes: 2 * maxMessageBytes }),
      signal,
    });

  // Peers and invites know this node by its port, so one that was chosen for it is asked for again.
  const earlier = existsSync(folder.file(PORT_FILE))
    ? Number(readFileSync(folder.file(PORT_FILE), "utf8"))
    : 0;
  const peer = await start(options.p2pPort || earlier || (options.p2pPort ?? DEFAULT_P2P_PORT)).catch(
    (cause) => {
      if (!/EADDRINUSE/.test(messageOf(cause))) throw cause;
      if (!options.p2pPort && !options.announce) return start(0);
      const message = `cannot listen for peers on ${options.p2pHost}: the port is in use; choose another with --p2p-port`;
      throw new PollenError("UNAVAILABLE", message, { cause });
    },
  );
  const port = peer.addresses[0]?.match(/\/tcp\/(\d+)/)?.[1];
  if (port && !options.p2pPort && !options.announce) folder.writePrivate(PORT_FILE, port);
  return peer;
}
