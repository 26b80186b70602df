import { generateKeyPair } from "@libp2p/crypto/keys";
import { CATALOGUE_KEY, Directory, modelId, OFFER_TTL_SECONDS, replicasKey } from "@pollen-ml/dust-client";
import { MemoryDhtNetwork } from "@pollen-ml/p2p-rpc";
import { expect, test } from "vitest";
import { Announcer } from "../src/index.js";
import { infoOf } from "./support.js";

const offer = { fingerprint: "weights", info: JSON.stringify(infoOf("net")) };
const id = modelId(offer);

/** Peers that know of each other only through the DHT. The last is the reader. */
async function swarm(size) {
  const clock = { seconds: 1e9 };
  const now = () => clock.seconds;
  const network = new MemoryDhtNetwork();
  const nodes = [];
  while (nodes.length < size) {
    nodes.push(network.addNode({ privateKey: await generateKeyPair("Ed25519"), now }));
    await nodes.at(-1).bootstrap(
      nodes
        .slice(0, -1)
        .slice(0, 1)
        .map(({ peerId }) => peerId),
    );
  }
  const directory = new Directory(nodes.at(-1), { now });
  return {
    clock,
    nodes,
    directory,
    replicas: () => [...(directory.listings.get(id)?.peers.keys() ?? [])].sort(),
  };
}

test("offers are found through the DHT, and lapse unless they are renewed", async () => {
  const { clock, nodes, directory, replicas } = await swarm(30);
  const [steady, silent] = nodes.map((node) => new Announcer(node));
  await Promise.all([steady.announce([offer]), silent.announce([offer])]);
  await directory.refresh();
  expect(replicas()).toEqual([nodes[0].peerId, nodes[1].peerId].sort());

  clock.seconds += OFFER_TTL_SECONDS + 1;
  await steady.announce([offer]);
  await directory.follow(id);
  expect(replicas()).toEqual([nodes[0].peerId]);
  clock.seconds += OFFER_TTL_SECONDS + 1;
  await directory.refresh();
  expect(directory.listings.size).toBe(0);
});

test("an update stores what is new and withdraws what is gone, and renews nothing", async () => {
  const { clock, nodes, directory } = await swarm(3);
  const [added, gone] = ["added", "gone"].map((fingerprint) => ({ ...offer, fingerprint }));
  const announcer = new Announcer(nodes[0]);
  const listed = () => directory.refresh().then(() => [...directory.listings.keys()].sort());
  await announcer.announce([offer, gone]);
  clock.seconds += OFFER_TTL_SECONDS - 1;
  await announcer.update([offer, added]);
  expect(await listed()).toEqual([id, modelId(added)].sort());
  clock.seconds += 2;
  expect(await listed()).toEqual([modelId(added)]);
});

test("an offer counts only if it is signed, well formed and for the model of its key", async () => {
  const { nodes, directory, replicas } = await swarm(5);
  const options = { ttlSeconds: 60, owned: true };
  await new Announcer(nodes[0]).announce([offer]);
  await nodes[1].store(replicasKey(id), offer, { ttlSeconds: 60, subkey: nodes[1].peerId });
  await nodes[2].store(replicasKey(id), { ...offer, fingerprint: "other weights" }, options);
  await nodes[3].store(replicasKey(id), { ...offer, info: "{" }, options);
  await nodes[3].store(CATALOGUE_KEY, true, { ttlSeconds: 60, subkey: "nothing" });
  await directory.refresh();
  expect(replicas()).toEqual([nodes[0].peerId]);
  expect(directory.listings.size).toBe(1);
});
