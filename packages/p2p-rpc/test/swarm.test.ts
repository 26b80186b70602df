import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateKeyPair } from "@libp2p/crypto/keys";
import { multiaddr } from "@multiformats/multiaddr";
import { afterEach, expect, test, vi } from "vitest";
import { createDht, createPeer } from "../src/index.js";
import { createNode } from "../src/network/node.js";
import { signDocument } from "../src/swarm/documents.js";
import { Gate } from "../src/swarm/gate.js";
import { formatInvite, parseInvite } from "../src/swarm/invite.js";
import { Membership } from "../src/swarm/membership.js";
import { decode, Echo, echoHandlers, encode, eventually, startPeer, temporaryFolder } from "./support.js";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

async function startMember(swarm = {}, options = {}) {
  const peer = await startPeer({ ...options, swarm });
  await peer.serve(Echo, echoHandlers);
  return peer;
}

/** Starts the same peer again on each call, on the same port. */
function restartable() {
  const folder = temporaryFolder();
  const statePath = join(folder, "swarm.json");
  let listen;
  const start = async (swarm = {}) => {
    const peer = await startMember(
      { ...swarm, statePath },
      { identityPath: join(folder, "identity"), listen },
    );
    listen = peer.addresses.map((address) => address.split("/p2p/")[0]);
    return peer;
  };
  return Object.assign(start, { statePath });
}

const echo = async (from, to) => decode(await Echo.getStub(from, to).rpc_echo(encode("hello")));
const ids = (peer) =>
  peer.swarm
    .members()
    .map(({ id }) => id)
    .sort();
const refused = (text) => ({ name: "JoinError", reason: "refused", message: expect.stringMatching(text) });

test("an invite admits peers, which find each other and share a DHT without the founder", async () => {
  const founder = await startMember();
  await createDht(founder);
  const invite = founder.swarm.createInvite();
  expect(invite).toMatch(/^[\w-]+$/);
  const first = await startMember({ invite });
  const firstDht = await createDht(first);
  const second = await startMember({ invite: ` "${invite.slice(0, 50)}\r\n${invite.slice(50)}"\n` });
  const secondDht = await createDht(second);
  expect(await echo(second, first.id)).toBe("hello");
  expect(ids(founder)).toEqual([first.id, second.id].sort());
  expect(ids(first)).toEqual([founder.id, second.id].sort());

  await founder.stop();
  await firstDht.store("model", "here", { ttlSeconds: 600, owned: true });
  expect(await secondDht.getEntries("model")).toMatchObject([{ value: "here", owner: first.id }]);
  expect(() => first.swarm.createInvite()).toThrow(/only the swarm's founder/);
  await expect(first.swarm.remove(second.id)).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
});

test("a stranger gets no connection, so no protocol at all, on any transport or encryption", async () => {
  const listen = ["/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/tcp/0/ws"];
  const founder = await startMember({}, { listen, relayServer: true });
  const member = await startMember(
    { invite: founder.swarm.createInvite() },
    { relays: [founder.addresses[0]] },
  );
  const opened = [];
  for (const peer of [founder, member]) {
    peer.libp2p.addEventListener("connection:open", ({ detail }) =>
      opened.push(detail.remotePeer.toString()),
    );
  }
  const addresses = [...founder.addresses, ...member.addresses];
  expect(addresses.filter((address) => address.includes("p2p-circuit"))).not.toEqual([]);

  for (const options of [{}, { encryption: ["tls"] }, { swarm: {} }, { swarm: {}, encryption: ["tls"] }]) {
    const stranger = await startPeer(options);
    for (const address of addresses)
      await expect(echo(stranger, address)).rejects.toMatchObject({ code: "UNAVAILABLE" });
    await expect(founder.connect(stranger.addresses[0])).rejects.toMatchObject({ code: "UNAVAILABLE" });
    expect(stranger.connectedPeers).toEqual([]);
    expect((await stranger.libp2p.peerStore.all()).flatMap(({ protocols }) => protocols)).toEqual([]);
  }
  expect(opened).toEqual([]);
  await expect(createPeer({ initialPeers: founder.addresses })).rejects.toMatchObject(
    refused(/private swarm/),
  );
  expect(await echo(member, founder.id)).toBe("hello");
});

test("a certificate that is forged, borrowed or from another swarm admits no one, in either direction", async () => {
  const founderKey = await generateKeyPair("Ed25519");
  const founder = await startMember({}, { privateKey: founderKey });
  const start = restartable();
  const member = await start({ invite: founder.swarm.createInvite() });
  const borrowed = JSON.parse(readFileSync(start.statePath, "utf8")).certificate;
  const swarmId = founder.swarm.id;

  async function connects(certify) {
    const key = await generateKeyPair("Ed25519");
    const membership = new Membership(key, {});
    const claims = { peerId: membership.state.peerId, epoch: 0, issuedAt: 0, expiresAt: Date.now() + 1e6 };
    const certificate = await certify(claims, key);
    Object.assign(membership.state, { swarmId, certificate });
    membership.review = async () => undefined;
    const node = await createNode(key, {}, new Gate(membership).guard);
    await node.start();
    const outcomes = [];
    for (const dial of [
      () => node.dial(multiaddr(member.addresses[0])),
      () => member.connect(`${node.getMultiaddrs()[0]}`),
    ]) {
      outcomes.push(
        await dial().then(
          () => true,
          () => false,
        ),
      );
    }
    await node.stop();
    return outcomes;
  }

  expect(await connects((claims) => signDocument("certificate", swarmId, claims, founderKey))).toEqual([
    true,
    true,
  ]);
  for (const certify of [
    () => undefined,
    () => borrowed,
    () => ({ not: "text" }),
    (claims, key) => signDocument("certificate", swarmId, claims, key),
    (claims) => signDocument("certificate", "another", claims, founderKey),
    (claims) => signDocument("removals", swarmId, claims, founderKey),
    (claims) => signDocument("certificate", swarmId, { ...claims, expiresAt: Date.now() - 1 }, founderKey),
  ]) {
    expect(await connects(certify)).toEqual([false, false]);
  }
});

test("a failed join says unreachable, refused or clock skew", async () => {
  const founder = await startMember();
  const invite = founder.swarm.createInvite({ maxUses: 1 });
  const join = (text) => createPeer({ swarm: { invite: text } });

  await expect(join(invite.slice(0, -9))).rejects.toThrow(/cut short/);
  await expect(join("hello")).rejects.toThrow(/not an invite/);
  const guessed = formatInvite({ ...parseInvite(invite), secret: "guess" });
  await expect(join(guessed)).rejects.toMatchObject(refused(/expired or was withdrawn/));

  const stringify = JSON.stringify;
  const fastClock = vi
    .spyOn(JSON, "stringify")
    .mockImplementation((value, ...rest) =>
      stringify(value?.secret ? { ...value, time: value.time + 600 } : value, ...rest),
    );
  await expect(join(invite)).rejects.toMatchObject({
    reason: "clock-skew",
    message: expect.stringMatching(/clock skew.* (600|5\d\d)\.\d s ahead of/),
  });
  fastClock.mockRestore();
  expect(ids(founder)).toEqual([]);

  await startMember({ invite });
  await expect(join(invite)).rejects.toMatchObject(refused(/used up/));
  const brief = founder.swarm.createInvite({ ttlMs: 1 });
  await new Promise((resolve) => setTimeout(resolve, 5));
  await expect(join(brief)).rejects.toMatchObject(refused(/expired/));
  await founder.stop();
  await expect(join(invite)).rejects.toMatchObject({ reason: "unreachable", code: "UNAVAILABLE" });
});

test("a removal reaches every member, survives restarts and withdraws the invite", async () => {
  const [startFounder, startAbsent, startOutcast] = [restartable(), restartable(), restartable()];
  let founder = await startFounder();
  const invite = founder.swarm.createInvite();
  const outcast = await startOutcast({ invite });
  const present = await startMember({ invite });
  let absent = await startAbsent({ invite });
  for (const peer of [founder, present, absent]) expect(await echo(outcast, peer.addresses[0])).toBe("hello");
  await echo(absent, present.addresses[0]);
  await eventually(() =>
    expect(absent.swarm.members().filter(({ addresses }) => addresses.length)).toHaveLength(3),
  );
  await absent.stop();

  await founder.swarm.remove(outcast.id);
  await eventually(() => expect(ids(present)).not.toContain(outcast.id));
  for (const peer of [founder, present]) await expect(echo(outcast, peer.addresses[0])).rejects.toThrow();
  await expect(createPeer({ swarm: { invite } })).rejects.toMatchObject(refused(/withdrawn/));
  await expect(founder.swarm.remove(outcast.id)).rejects.toMatchObject({ code: "NOT_FOUND" });

  await founder.stop();
  absent = await startAbsent();
  await eventually(() => expect(ids(absent)).not.toContain(outcast.id));
  await expect(echo(outcast, absent.addresses[0])).rejects.toThrow();

  await outcast.stop();
  founder = await startFounder();
  expect(ids(founder)).toEqual([present.id, absent.id].sort());
  await expect(startOutcast()).rejects.toMatchObject(refused(/removed/));
  const forgiven = await startOutcast({ invite: founder.swarm.createInvite() });
  expect(await echo(forgiven, present.addresses[0])).toBe("hello");
});

test("a member rejoins by itself after either side restarts", async () => {
  const [startFounder, startOther] = [restartable(), restartable()];
  const founder = await startFounder();
  const invite = founder.swarm.createInvite({ maxUses: 1 });
  await (await startOther({ invite })).stop();
  await (await startOther({ invite })).stop();
  await founder.stop();

  const member = await startOther();
  expect(member.swarm.id).toBe(founder.swarm.id);
  await startFounder();
  await eventually(() => expect(member.connectedPeers).toEqual([founder.id]));
  expect(await echo(member, founder.id)).toBe("hello");
  expect(statSync(startFounder.statePath).mode & 0o777).toBe(0o600);
  expect(readFileSync(startFounder.statePath, "utf8")).not.toContain(parseInvite(invite).secret);
});

test("certificates are renewed while the founder runs, and lapse without it", async () => {
  const HOUR = 3_600_000;
  const founder = await startMember({ certificateTtlMs: HOUR });
  const invite = founder.swarm.createInvite();
  const start = restartable();
  const [first, second] = [await start({ invite }), await startMember({ invite })];
  await echo(first, second.addresses[0]);
  const stored = () => JSON.parse(readFileSync(start.statePath, "utf8"));
  const original = stored().certificate;

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 0.6 * HOUR, shouldAdvanceTime: true });
  await eventually(() => expect(stored().certificate).not.toBe(original));
  await founder.stop();
  vi.setSystemTime(Date.now() + 2 * HOUR);
  await eventually(() => expect(second.connectedPeers).toEqual([]));
  await expect(echo(first, second.addresses[0])).rejects.toThrow(/no valid certificate/);
});

test("stored state is never silently replaced", async () => {
  const other = await startMember();
  const start = restartable();
  const founder = await start();
  const member = await startMember({ invite: founder.swarm.createInvite() });
  await founder.stop();
  await expect(start({ invite: other.swarm.createInvite() })).rejects.toThrow(/still has members/);
  const again = await start();
  await again.swarm.remove(member.id);
  await again.stop();
  const moved = await start({ invite: other.swarm.createInvite() });
  expect(moved.swarm.id).toBe(other.swarm.id);
  await moved.stop();

  const { statePath } = start;
  await expect(createPeer({ swarm: { statePath } })).rejects.toThrow(/needs identityPath/);
  await expect(createPeer({ swarm: { statePath }, identityPath: `${statePath}.key` })).rejects.toThrow(
    /belongs to peer/,
  );
  writeFileSync(statePath, '{"version": 2}');
  await expect(start()).rejects.toThrow(/has format 2/);
  writeFileSync(statePath, "{");
  await expect(start()).rejects.toMatchObject({ code: "DATA_LOSS" });
});
