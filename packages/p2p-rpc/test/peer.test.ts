import { execFile } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { noise } from "@chainsafe/libp2p-noise";
import { yamux } from "@chainsafe/libp2p-yamux";
import { KEEP_ALIVE } from "@libp2p/interface";
import { tcp } from "@libp2p/tcp";
import { createLibp2p } from "libp2p";
import { expect, onTestFinished, test } from "vitest";
import { createPeer } from "../src/index.js";
import { Routing } from "../src/network/neighbours.js";
import {
  decode,
  Echo,
  echoHandlers,
  encode,
  eventually,
  startPair,
  startPeer,
  temporaryFolder,
} from "./support.js";

const TCP = "/ip4/127.0.0.1/tcp/0";
const echo = async (from, to) => decode(await Echo.getStub(from, to).rpc_echo(encode("hello")));
const sameAddresses = (peer) => peer.addresses.map((address) => address.split("/p2p/")[0]);

async function startServer(options) {
  const peer = await startPeer(options);
  await peer.serve(Echo, echoHandlers);
  return peer;
}

test.each([
  [TCP, "noise"],
  [TCP, "tls"],
  [`${TCP}/ws`, "noise"],
  [`${TCP}/ws`, "tls"],
])("%s carries megabytes under %s", async (address, name) => {
  const { stub, client } = await startPair("native", {}, { listen: [address] }, { encryption: [name] });
  const message = Buffer.alloc(3_000_000, "pollen");
  expect(message.equals(await stub.rpc_echo(message))).toBe(true);
  expect(client.libp2p.getConnections()[0].encryption).toContain(name);
});

test("an identity file keeps the id, is private, and is never overwritten", async () => {
  const identityPath = join(temporaryFolder(), "new", "identity");
  const [first, second] = await Promise.all([startPeer({ identityPath }), startPeer({ identityPath })]);
  expect(second.id).toBe(first.id);
  expect(statSync(identityPath).mode & 0o777).toBe(0o600);
  writeFileSync(identityPath, "not a key");
  await expect(createPeer({ identityPath })).rejects.toThrow(/cannot use .* as an identity file/);
});

test("a failed start names its cause", async () => {
  const peer = await startPeer();
  const initialPeers = peer.addresses;
  await expect(createPeer({ listen: sameAddresses(peer) })).rejects.toThrow(/cannot listen.*EADDRINUSE/);
  await expect(createPeer({ initialPeers: sameAddresses(peer) })).rejects.toThrow(/must end in \/p2p\//);
  await peer.stop();
  await expect(createPeer({ initialPeers })).rejects.toMatchObject({ reason: "unreachable" });
});

test("kad-dht finds a peer that no neighbour will name", async () => {
  const hub = await startPeer();
  const target = await startServer({ initialPeers: hub.addresses });
  await eventually(() => expect(hub.libp2p.services.routing.routingTable.size).toBe(1));
  const client = await startPeer({ initialPeers: hub.addresses });
  const bind = client.client.bind.bind(client.client);
  client.client.bind = (remote, method, options) =>
    method.handle.startsWith(Routing.name) ? async () => [] : bind(remote, method, options);
  expect(await echo(client, target.id)).toBe("hello");
});

test("a peer with hundreds of handlers is still identified", async () => {
  const server = await startPeer();
  for (let index = 0; index < 200; index++)
    await server.serve(Echo, echoHandlers, { namespace: `model-${index}` });
  const client = await startPeer({ initialPeers: server.addresses });
  await eventually(async () => {
    const { protocols } = await client.libp2p.peerStore.get(server.libp2p.peerId);
    expect(protocols).toContain("model-199::Echo.rpc_chat");
  });
});

test("a process whose peers have stopped ends without waiting for a timer", async () => {
  const script = `
    import { createHook, executionAsyncResource } from "node:async_hooks";
    import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
    const founder = await createPeer({ swarm: {} });
    const member = await createPeer({ swarm: { invite: founder.swarm.createInvite() } });
    await createDht(founder);
    await (await createDht(member)).store("key", 1, { ttlSeconds: 60 });
    await Promise.all([member.stop(), founder.stop()]);
    const waitedFor = [];
    const before = () => {
      const timer = executionAsyncResource();
      if (timer._idleTimeout >= 500 && timer.hasRef()) waitedFor.push(timer._idleTimeout);
    };
    createHook({ before }).enable();
    process.on("exit", () => process.stdout.write(JSON.stringify(waitedFor)));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    cwd: import.meta.dirname,
  });
  expect(stdout).toBe("[]");
});

test("two peers that listen nowhere talk through a relay, also after it restarts", async () => {
  const identityPath = join(temporaryFolder(), "identity");
  const relay = await startPeer({ relayServer: true, identityPath });
  const listen = sameAddresses(relay);
  const server = await startServer({ listen: [], relays: relay.addresses });
  const client = await startPeer({ listen: [], initialPeers: relay.addresses });
  const message = Buffer.alloc(3_000_000, "pollen");
  expect(message.equals(await Echo.getStub(client, server.addresses[0]).rpc_echo(message))).toBe(true);
  expect(client.libp2p.getConnections(server.libp2p.peerId).map(({ direct }) => direct)).toEqual([false]);

  const byId = await startPeer({ listen: [], initialPeers: relay.addresses });
  await eventually(async () => expect(await echo(byId, server.id)).toBe("hello"));

  await relay.stop();
  await eventually(() => expect(client.connectedPeers).not.toContain(relay.id));
  await startPeer({ relayServer: true, identityPath, listen });
  await eventually(async () => expect(await echo(client, server.id)).toBe("hello"));
});

test("a peer wraps a libp2p node, and leaves it running with no handler of its own", async () => {
  const libp2p = await createLibp2p({
    addresses: { listen: [TCP] },
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
  });
  onTestFinished(() => libp2p.stop());
  const protocols = libp2p.getProtocols();
  await expect(createPeer({ libp2p, swarm: {} })).rejects.toThrow(/swarm cannot be applied/);
  const wrapped = await startServer({ libp2p });
  const other = await startServer({ initialPeers: wrapped.addresses });
  expect([await echo(other, wrapped.id), await echo(wrapped, other.id)]).toEqual(["hello", "hello"]);
  await wrapped.stop();
  expect([libp2p.status, libp2p.getProtocols()]).toEqual(["started", protocols]);
});

// libp2p does this with p-retry, which declares Node.js 22.
test("libp2p's own redialling works on this Node.js", async () => {
  const [server, client] = [await startPeer(), await startPeer()];
  await client.connect(server.addresses[0]);
  const { peerId } = server.libp2p;
  await client.libp2p.peerStore.merge(peerId, { tags: { [KEEP_ALIVE]: { value: 1 } } });
  const [first] = client.libp2p.getConnections(peerId);
  first.abort(new Error("cut"));
  await eventually(() =>
    expect(client.libp2p.getConnections(peerId).some(({ id }) => id !== first.id)).toBe(true),
  );
});
