import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { createDht, createPeer, rsaSubkey } from "@pollen-ml/p2p-rpc";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Agent } from "./agent.js";

const ttl = { ttlSeconds: 600 };
let agent;
let started = 0;

beforeAll(() => {
  agent = Agent.python(join(import.meta.dirname, "dht.py"));
});
afterAll(() => agent?.stop());

async function startPython(initialPeers, options = {}) {
  const name = `node ${started++}`;
  const { addresses } = await agent.call("start", { name, initial_peers: initialPeers, ...options });
  onTestFinished(() => agent.call("stop", { name }));
  return {
    addresses,
    store: (key, value, more) => agent.call("store", { name, key, value, ...more }),
    get: (key) => agent.call("get", { name, key }),
    held: () => agent.call("held", { name }),
  };
}

async function startPollen(initialPeers, options = {}) {
  const peer = await createPeer({ initialPeers });
  onTestFinished(() => peer.stop());
  return Object.assign(await createDht(peer, options), { addresses: peer.addresses });
}

const pairs = (entries) => entries.map(({ subkey, value }) => [subkey, value]).sort();

test.each([
  ["hivemind bootstraps from Pollen", true],
  ["Pollen bootstraps from hivemind", false],
])("%s, and each reads the other's keys and subkeys", async (_, pollenFirst) => {
  const first = await (pollenFirst ? startPollen() : startPython());
  const second = await (pollenFirst ? startPython : startPollen)(first.addresses);
  const [ours, theirs] = pollenFirst ? [first, second] : [second, first];

  for (const key of ["text", 7, 2 ** 40, "ключ"]) {
    expect(await ours.store(key, ["from Pollen", 1.5, null], ttl)).toBe(true);
    expect(await theirs.get(key)).toEqual(["from Pollen", 1.5, null]);
    expect(await theirs.store(key, "from Python", { ttl: 700 })).toBe(true);
    expect((await ours.get(key)).value).toBe("from Python");
    expect(await ours.store(key, "too early", ttl)).toBe(false);
  }
  await ours.store("shared", "one", { ...ttl, subkey: "a" });
  await ours.store("shared", "two", { ...ttl, subkey: -1 });
  await theirs.store("shared", "three", { subkey: "b" });
  expect(pairs(await ours.getEntries("shared"))).toEqual([
    [-1, "two"],
    ["a", "one"],
    ["b", "three"],
  ]);
  expect(await theirs.get("shared")).toEqual([
    ["a", "one"],
    ["b", "three"],
    [-1, "two"],
  ]);
  expect([await ours.get("absent"), await theirs.get("absent")]).toEqual([undefined, null]);
});

test.each([
  ["Pollen", startPollen],
  ["hivemind", startPython],
])("clients of both kinds share records that only %s nodes hold", async (_, startHolder) => {
  const first = await startHolder();
  await startHolder(first.addresses);
  const ours = await startPollen(first.addresses, { clientMode: true });
  const theirs = await startPython(first.addresses, {
    client_mode: true,
    cache_locally: false,
    cache_on_store: false,
  });
  await ours.store("key", "one", { ...ttl, subkey: "a" });
  await theirs.store("key", "two", { subkey: "b" });
  expect(pairs(await ours.getEntries("key"))).toEqual([
    ["a", "one"],
    ["b", "two"],
  ]);
  expect(await theirs.get("key")).toEqual([
    ["a", "one"],
    ["b", "two"],
  ]);
  expect(ours.contacts).toHaveLength(2);
});

test("records are handed to a new node of the other kind", async () => {
  const ours = await startPollen();
  await ours.store("key", "value", { ...ttl, subkey: 1 });
  const theirs = await startPython(ours.addresses);
  await vi.waitFor(async () => expect(await theirs.held()).toBe(1), { timeout: 10_000 });

  const alone = await startPython();
  await alone.store("key", "value", { subkey: 1 });
  const newcomer = await startPollen(alone.addresses);
  await vi.waitFor(() => expect(newcomer.storedBytes).toBeGreaterThan(0), { timeout: 10_000 });
});

test("in a chain of mixed nodes, the two ends read each other", async () => {
  const chain = [await startPollen()];
  for (let index = 1; index < 8; index++)
    chain.push(await (index % 2 ? startPython : startPollen)(chain.at(-1).addresses));
  for (let key = 0; key < 10; key++) {
    await chain[0].store(`ours ${key}`, key, ttl);
    await chain[7].store(`theirs ${key}`, key);
    expect([await chain[7].get(`ours ${key}`), (await chain[0].get(`theirs ${key}`)).value]).toEqual([
      key,
      key,
    ]);
  }
  expect(chain[6].contacts).toHaveLength(7);
});

test("each side verifies the other's RSA-signed records and refuses a forgery", async () => {
  const rsaKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
  const subkey = rsaSubkey(rsaKey);
  const theirs = await startPython(undefined, { signed: true });
  const ours = await startPollen(theirs.addresses, { rsaKey, clientMode: true });
  expect(
    await ours.store("ours", "signed", { expirationTime: Math.ceil(Date.now() / 1000) + 600, subkey }),
  ).toBe(true);
  expect(await theirs.get("ours")).toEqual([[Buffer.from(subkey).toString(), "signed"]]);
  await theirs.store("theirs", "signed", { owned: true });
  expect(await ours.getEntries("theirs")).toMatchObject([
    { value: "signed", owner: expect.stringMatching(/^ssh-rsa /) },
  ]);

  const unchecked = await startPython();
  const reader = await startPollen(unchecked.addresses);
  await unchecked.store("forged", "unsigned", { owned: true });
  expect(await unchecked.get("forged")).toHaveLength(1);
  expect([await reader.getEntries("forged"), reader.storedBytes]).toEqual([[], 0]);
});

test("records owned by a Pollen peer survive on hivemind nodes", async () => {
  const holder = await startPython(undefined, { signed: true });
  const writer = await startPollen(holder.addresses, { clientMode: true });
  const reader = await startPollen(holder.addresses, { clientMode: true });
  expect(await writer.store("key", { load: 1 }, { ...ttl, owned: true })).toBe(true);
  expect(await reader.getEntries("key")).toMatchObject([{ value: { load: 1 }, owner: writer.peerId }]);
});
