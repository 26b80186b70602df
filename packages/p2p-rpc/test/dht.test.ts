import { generateKeyPairSync } from "node:crypto";
import { generateKeyPair } from "@libp2p/crypto/keys";
import { describe, expect, test } from "vitest";
import { compareDistance } from "../src/dht/ids.js";
import {
  bytes,
  createDht,
  defineService,
  dhtId,
  MemoryDhtNetwork,
  msgpack,
  peerSubkey,
  rsaSubkey,
} from "../src/index.js";
import { eventually, startPeer } from "./support.js";

const ttl = { ttlSeconds: 600 };

async function simulate(count, options = {}, networkOptions = {}) {
  const clock = { time: 1_000_000 };
  const network = new MemoryDhtNetwork(networkOptions);
  const nodes = [];
  async function add(more = {}) {
    const node = network.addNode({ now: () => clock.time, ...options, ...more });
    if (nodes.length > 0)
      await node.bootstrap([nodes.find(({ peerId }) => network.nodes.has(peerId)).peerId]);
    nodes.push(node);
    return node;
  }
  while (nodes.length < count) await add();
  return { clock, network, nodes, add };
}

/** Writes straight to a node's servicer, as a peer that skips the writer's own checks would. */
async function inject(node, key, subkey, value, expirationTime) {
  const request = {
    keys: [dhtId(key)],
    subkeys: [msgpack.encode(subkey)],
    values: [value],
    expirationTime: [expirationTime],
    inCache: [false],
  };
  return (await node.servicer.rpc_store(request, { remoteId: "someone" })).storeOk[0];
}

const settle = () => new Promise((resolve) => setImmediate(resolve));

test("keys hash as hivemind's do", () => {
  expect(Buffer.from(dhtId("expert.0")).toString("hex")).toBe("3ccde7524d418bd49af54366a952e704ae210100");
});

describe("in memory", () => {
  test("the later expiry wins, and records expire", async () => {
    const { nodes, clock } = await simulate(20);
    expect(await nodes[0].store("key", { a: [1, "two"] }, { expirationTime: clock.time + 10 })).toBe(true);
    expect(await nodes[1].store("key", "earlier", { expirationTime: clock.time + 5 })).toBe(false);
    expect(await nodes[2].store("key", "tied", { expirationTime: clock.time + 10 })).toBe(false);
    expect(await nodes[3].get("key")).toEqual({ value: { a: [1, "two"] }, expirationTime: clock.time + 10 });
    for (const value of ["first", "second"])
      expect(await nodes[4].store("key", value, { ttlSeconds: 20 })).toBe(true);
    expect((await nodes[5].get("key", { latest: false })).value).toBe("second");
    clock.time += 21;
    expect(await nodes[6].get("key")).toBeUndefined();
    await Promise.all(nodes.map((node) => node.maintain()));
    expect(nodes.map((node) => node.storedBytes)).toEqual(nodes.map(() => 0));
    await expect(nodes[0].store("key", 1, {})).rejects.toThrow(/ttlSeconds or expirationTime/);
    await expect(nodes[0].store("key", 1, { ttlSeconds: Number.NaN })).rejects.toThrow(/cannot expire/);
  });

  test("subkeys expire one by one and are merged from all replicas", async () => {
    const { nodes, clock } = await simulate(6);
    await nodes[0].store("key", "plain", { ttlSeconds: 5 });
    await nodes[1].store("key", "short", { ttlSeconds: 10, subkey: 7 });
    await inject(nodes[2], "key", "lonely", msgpack.encode("on one replica"), clock.time + 99);
    await inject(nodes[3], "key", "garbage", Uint8Array.of(0x92), clock.time + 99);
    const values = async () =>
      (await nodes[5].getEntries("key")).map(({ subkey, value }) => [subkey, value]).sort();
    expect(await values()).toEqual([
      [7, "short"],
      ["lonely", "on one replica"],
    ]);
    expect(await nodes[5].get("key")).toBeUndefined();
    clock.time += 11;
    expect(await values()).toEqual([["lonely", "on one replica"]]);
  });

  test("look-ups among 300 nodes end on the truly nearest, in few hops", async () => {
    const { nodes } = await simulate(300);
    for (let key = 0; key < 30; key++) {
      const asker = nodes[key * 7];
      const truth = nodes
        .filter((node) => node !== asker)
        .map(({ peerId }) => ({ peerId, id: dhtId(peerId) }))
        .sort((a, b) => compareDistance(dhtId(key), a.id, b.id));
      const { nearest, hops, requests } = await asker.findNearest(key);
      expect(nearest.slice(0, 12).map(({ peerId }) => peerId)).toEqual(
        truth.slice(0, 12).map(({ peerId }) => peerId),
      );
      expect(hops).toBeLessThanOrEqual(4);
      expect(requests).toBeLessThan(60);
    }
  });

  test("records outlive every node that first held them", async () => {
    const { nodes, network, clock, add } = await simulate(10, { replicas: 3 });
    const keys = Array.from({ length: 40 }, (_, index) => `key ${index}`);
    await Promise.all(keys.map((key) => nodes[0].store(key, key, { ttlSeconds: 1e6 })));
    for (const original of nodes.slice()) {
      network.nodes.delete(original.peerId);
      clock.time += 61;
      for (let tick = 0; tick < 12; tick++)
        await Promise.all([...network.nodes.values()].map((node) => node.maintain()));
      await add();
      await settle();
    }
    expect(await Promise.all(keys.map(async (key) => (await nodes.at(-1).get(key))?.value))).toEqual(keys);
  });

  test("the two sides of a partition find each other again", async () => {
    const cut = new Set();
    const onMessage = ({ from, to }) => {
      if (cut.has(from) !== cut.has(to)) throw new Error("partitioned");
    };
    const { nodes, clock } = await simulate(6, {}, { onMessage });
    for (const node of nodes.slice(3)) cut.add(node.peerId);
    await Promise.all(nodes.map((node, index) => node.store("key", index, { ...ttl, subkey: index })));
    expect(await nodes[0].getEntries("key")).toHaveLength(3);
    cut.clear();
    clock.time += 3;
    await Promise.all(nodes.map((node) => node.maintain()));
    expect(await nodes[0].getEntries("key")).toHaveLength(6);
  });

  test("keys asked for together share messages, and large ones are split", async () => {
    let requests = 0;
    const { nodes } = await simulate(4, {}, { onMessage: ({ kind }) => (requests += kind === "request") });
    requests = 0;
    await Promise.all(Array.from({ length: 16 }, (_, key) => nodes[0].store(key, key, ttl)));
    expect(requests).toBeLessThanOrEqual(12);

    const {
      nodes: [holder],
      add,
    } = await simulate(1);
    for (const key of [1, 2, 3]) await holder.store(key, new Uint8Array(2 ** 21), ttl);
    const client = await add({ clientMode: true });
    const found = await Promise.all([1, 2, 3].map((key) => client.get(key)));
    expect(found.map(({ value }) => value.length)).toEqual([2 ** 21, 2 ** 21, 2 ** 21]);
  });

  test("a client reads and writes, holds nothing, is no one's contact, and knows when it is alone", async () => {
    const { nodes, add, network } = await simulate(3);
    const client = await add({ clientMode: true });
    expect(await client.store("key", "value", ttl)).toBe(true);
    expect((await client.get("key")).value).toBe("value");
    expect(client.storedBytes).toBe(0);
    expect(nodes.flatMap((node) => node.contacts)).not.toContain(client.peerId);
    network.nodes.clear();
    await expect(client.get("key")).rejects.toMatchObject({ code: "UNAVAILABLE" });
  });

  test("storage is bounded for each peer, in all, and for each key", async () => {
    const {
      nodes: [holder],
      add,
      clock,
    } = await simulate(1, { maxStorageBytes: 50_000, maxBytesPerPeer: 20_000 });
    const accepted = [];
    for (let writer = 0; writer < 3; writer++) {
      const client = await add({ clientMode: true });
      const results = await Promise.all(
        Array.from({ length: 10 }, (_, key) => client.store([writer, key], new Uint8Array(4400), ttl)),
      );
      accepted.push(results.filter(Boolean).length);
    }
    expect(accepted).toEqual([4, 4, 3]);
    expect(holder.storedBytes).toBeLessThanOrEqual(50_000);
    expect([await holder.get([0, 0]), await holder.get([0, 1])].map(Boolean)).toEqual([false, true]);
    clock.time += 601;
    await holder.maintain();
    expect(await holder.store("again", new Uint8Array(4400), ttl)).toBe(true);
    await expect(holder.store("huge", new Uint8Array(2 ** 22), ttl)).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
    });

    const {
      nodes: [roomy],
    } = await simulate(1);
    expect(await roomy.store("key", new Uint8Array(2 ** 21), { ...ttl, subkey: 1 })).toBe(true);
    expect(await roomy.store("key", new Uint8Array(2 ** 21), { ...ttl, subkey: 2 })).toBe(false);
  });

  test.each([
    ["a node", { maxStorageBytes: 200_000 }, (index) => index],
    ["a key", {}, () => "key"],
  ])("writers that fill %s for ever make room for the next", async (_, limits, keyOf) => {
    const { nodes, add } = await simulate(1, limits);
    const forEver = { expirationTime: 1e12 };
    for (let writer = 0, index = 0; writer < 4; writer++) {
      const client = await add({ clientMode: true });
      for (let size = 2 ** 16; size >= 1; size /= 16)
        while (await client.store(keyOf(++index), new Uint8Array(size), { ...forEver, subkey: index }));
    }
    const full = nodes[0].storedBytes;
    const late = await add({ clientMode: true });
    const value = "x".repeat(10_000);
    expect(await late.store("key", value, { ...ttl, subkey: "late" })).toBe(true);
    expect(await late.getEntries("key")).toContainEqual(expect.objectContaining({ subkey: "late", value }));
    expect(nodes[0].storedBytes).toBeLessThanOrEqual(limits.maxStorageBytes ?? 3 * 2 ** 20);
    expect(nodes[0].storedBytes).toBeGreaterThan(full / 2);
  });

  test("validators guard what is written, stored and read", async () => {
    const evenOnly = { validate: ({ value }) => msgpack.decode(value) % 2 === 0 };
    const {
      nodes: [lax],
      add,
      clock,
    } = await simulate(1);
    const strict = await add({ validators: [evenOnly] });
    await expect(strict.store("key", 1, ttl)).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
    expect(await inject(strict, "key", null, Uint8Array.of(0x92), clock.time + 9)).toBe(false);
    await lax.store("key", 3, ttl);
    expect(strict.storedBytes).toBe(0);
    expect(await strict.get("key")).toBeUndefined();
    await lax.store("key", 4, ttl);
    expect((await strict.get("key")).value).toBe(4);
  });

  test.each(["Ed25519", "RSA", "hivemind"])("only the owner writes an owned record (%s)", async (kind) => {
    const {
      nodes: [holder],
      add,
      clock,
    } = await simulate(1);
    const rsaKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
    const owner = await add(
      kind === "hivemind" ? { rsaKey } : { privateKey: await generateKeyPair(kind, 2048) },
    );
    const subkey = kind === "hivemind" ? rsaSubkey(rsaKey) : peerSubkey(owner.peerId);
    const thief = await add({ privateKey: await generateKeyPair("Ed25519") });
    const later = clock.time + 9999;

    await thief.store("key", "squatting", { expirationTime: later });
    expect(
      await owner.store("key", "mine", kind === "hivemind" ? { ...ttl, subkey } : { ...ttl, owned: true }),
    ).toBe(true);
    await expect(thief.store("key", "stolen", { expirationTime: later, subkey })).rejects.toMatchObject({
      code: "PERMISSION_DENIED",
    });
    expect(await thief.store("key", "erased", { expirationTime: later + 1 })).toBe(false);

    const { results } = holder.servicer.rpc_find({ keys: [dhtId("key")] }, { remoteId: thief.peerId });
    const [{ value: signed, expirationTime }] = msgpack.decode(results[0].value).entries;
    const altered = Buffer.from(signed);
    altered.write("ours", 1);
    expect(await inject(holder, "key", subkey, msgpack.encode("unsigned"), later)).toBe(false);
    expect(await inject(holder, "key", subkey, signed, later)).toBe(false);
    expect(await inject(holder, "other key", subkey, signed, expirationTime)).toBe(false);
    const {
      nodes: [fresh],
    } = await simulate(1);
    expect(await inject(fresh, "key", subkey, altered, expirationTime)).toBe(false);
    expect(await inject(fresh, "key", subkey, signed, expirationTime)).toBe(true);
    expect(await thief.getEntries("key")).toMatchObject([
      { value: "mine", owner: kind === "hivemind" ? expect.stringMatching(/^ssh-rsa /) : owner.peerId },
    ]);
  });

  test("a store in a small network skips its look-up, unless a holder has just gone", async () => {
    const methods = [];
    const { nodes, network } = await simulate(
      8,
      { replicas: 1 },
      { onMessage: ({ method }) => methods.push(method) },
    );
    const [writer] = nodes;
    await writer.store("first", 0, ttl);
    methods.length = 0;
    for (let key = 0; key < 20; key++) await writer.store(key, key, ttl);
    expect(new Set(methods)).toEqual(new Set(["rpc_store"]));
    for (const { peerId } of nodes.slice(4)) network.nodes.delete(peerId);
    for (let key = 20; key < 40; key++) {
      expect(await writer.store(key, key, ttl)).toBe(true);
      expect((await nodes[1].get(key)).value).toBe(key);
    }
  });

  test("a node whose clock is off cannot join", async () => {
    const { add, clock } = await simulate(2);
    await expect(add({ now: () => clock.time - 10 })).rejects.toMatchObject({
      reason: "clock-skew",
      message: expect.stringContaining("10.0 s behind"),
    });
    await add({ now: () => clock.time + 2 });
  });
});

describe("over libp2p", () => {
  test("thirty peers lose a third of their number and still find every unexpired key", async () => {
    const members = [];
    for (let index = 0; index < 30; index++) {
      const peer = await startPeer({ initialPeers: members[index >> 1]?.peer.addresses });
      members.push({ peer, dht: await createDht(peer, { timeoutMs: 60_000 }) });
    }
    const keys = Array.from({ length: 90 }, (_, index) => `key ${index}`);
    await Promise.all(keys.map((key, index) => members[index % 30].dht.store(key, index, ttl)));
    await members[1].dht.store("brief", 1, { ttlSeconds: 0.001 });
    await Promise.all(members.filter((_, index) => index % 3 === 0).map(({ peer }) => peer.stop()));

    const survivors = members.filter((_, index) => index % 3 !== 0);
    const found = await Promise.all(keys.map((key, index) => survivors[index % 20].dht.get(key)));
    expect(found.map((record) => record?.value)).toEqual(keys.map((_, index) => index));
    expect(await survivors[0].dht.get("brief")).toBeUndefined();
  }, 180_000);

  test("large records stored together are split, and a message over 4 MiB is refused unread", async () => {
    const server = await startPeer();
    const holder = await createDht(server);
    const client = await startPeer({ initialPeers: server.addresses });
    const writer = await createDht(client, { clientMode: true, timeoutMs: 60_000 });
    const stored = await Promise.all([1, 2, 3].map((key) => writer.store(key, new Uint8Array(2 ** 21), ttl)));
    expect(stored).toEqual([true, true, true]);
    expect(holder.storedBytes).toBeGreaterThan(3 * 2 ** 21);
    const raw = defineService("DHTProtocol", { rpc_find: { request: bytes, response: bytes } });
    const emptyKeys = Buffer.alloc(5 * 2 ** 20, Uint8Array.of(0x12, 0));
    await expect(raw.getStub(client, server.id).rpc_find(emptyKeys)).rejects.toThrow(/a DHT message has/);
  });

  test("a DHT that starts first meets one that starts later, and stops with its peer", async () => {
    const late = await startPeer();
    const early = await startPeer({ initialPeers: late.addresses });
    const earlyDht = await createDht(early);
    await earlyDht.store("key", "value", ttl);
    const lateDht = await createDht(late);
    await eventually(() => expect(lateDht.storedBytes).toBeGreaterThan(0));
    await early.stop();
    expect((await lateDht.get("key")).value).toBe("value");
    await expect(earlyDht.get("key")).rejects.toThrow(/has stopped/);
  });
});
