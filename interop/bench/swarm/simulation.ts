import { createHash } from "node:crypto";
import { generateKeyPairFromSeed } from "@libp2p/crypto/keys";
import { PollenError } from "@pollen-ml/core";
import { Announcer } from "@pollen-ml/dust-broker";
import {
  Directory,
  modelId,
  type Offer,
  PeerHealth,
  RENEWAL_SECONDS,
  Replica,
  ReplicatedModel,
  replicasKey,
} from "@pollen-ml/dust-client";
import { BaseModel, type InferResponse, type ModelInfo } from "@pollen-ml/model-runtime";
import { type DhtNode, MemoryDhtNetwork } from "@pollen-ml/p2p-rpc";
import { percentile } from "../report.js";
import { table } from "./support.js";

const PEERS = Number(process.env.BENCH_PEERS ?? 1000);
const MODELS = 20;
/** One peer in this many reads and calls, and their traffic is scaled up to all. */
const READER_STEP = 19;
const REQUESTS_EACH = 200;

function offerOf(index: number): Offer {
  const tensors = (name: string) => [{ name, dtype: "FP32", shape: [-1, 384], optional: true }];
  const name = `model-${index % MODELS}`;
  const info = {
    name,
    version: "1",
    platform: "onnxruntime_onnx",
    inputs: tensors("x"),
    outputs: tensors("y"),
    maxBatchSize: 64,
  };
  return { fingerprint: createHash("sha256").update(name).digest("hex"), info: JSON.stringify(info) };
}

/** Stands in for the call to a peer, which answers if it is alive. */
class SimulatedReplica extends BaseModel {
  readonly #reach: () => Promise<void>;

  constructor(info: ModelInfo, reach: () => Promise<void>) {
    super(info);
    this.#reach = reach;
  }

  protected async execute(): Promise<InferResponse> {
    await this.#reach();
    return { outputs: {} };
  }
}

class Simulation {
  /** By the peer that answers. */
  readonly bytes = new Map<string, number>();
  readonly network = new MemoryDhtNetwork({
    onMessage: ({ from, to, kind, bytes }) => {
      this.messages++;
      const server = kind === "request" ? to : from;
      this.bytes.set(server, (this.bytes.get(server) ?? 0) + bytes);
    },
  });
  readonly nodes: DhtNode[] = [];
  readonly now = () => this.clock;
  clock = 1e9;
  messages = 0;

  async populate(): Promise<void> {
    for (let index = 0; index < PEERS; index++) {
      const privateKey = await generateKeyPairFromSeed(
        "Ed25519",
        createHash("sha256").update(`${index}`).digest(),
      );
      const node = this.network.addNode({ privateKey, now: this.now });
      if (index > 0) await node.bootstrap([this.nodes[0].peerId]);
      this.nodes.push(node);
    }
  }

  /** Each second, for each peer: messages and kB sent or received, then the kB of the one that answers most. */
  async traffic(actors: number, round: () => Promise<void>): Promise<number[]> {
    this.bytes.clear();
    this.messages = 0;
    await round();
    const sizes = [...this.bytes.values()];
    const perPeer = [2 * this.messages, (2 * sizes.reduce((sum, size) => sum + size)) / 1000];
    return [...perPeer, (Math.max(...sizes) * PEERS) / 1000].map((total) => total / actors / RENEWAL_SECONDS);
  }

  /** Hops at the median and at most, requests at the median, and the share of requests for a model that succeed. */
  async use(
    readers: readonly { node: DhtNode; directory: Directory; id: string }[],
  ): Promise<(number | string)[]> {
    const lookUps = [];
    let answered = 0;
    for (const { node, directory, id } of readers) {
      for (let index = 0; index < MODELS; index++)
        lookUps.push(await node.findNearest(replicasKey(modelId(offerOf(index)))));
      await directory.lookUp(id);
      const listing = directory.listings.get(id);
      if (!listing) continue;
      const model = new ReplicatedModel(listing.info);
      model.replicas = [...listing.peers.keys()].map((peerId) => {
        const reach = async () => {
          if (!this.network.nodes.has(peerId)) throw new PollenError("UNAVAILABLE", "gone");
        };
        return new Replica(new SimulatedReplica(listing.info, reach), new PeerHealth(peerId, reach));
      });
      const replies = await Promise.allSettled(
        Array.from({ length: REQUESTS_EACH }, () => model.infer({ inputs: {} })),
      );
      answered += replies.filter(({ status }) => status === "fulfilled").length;
    }
    const [hops, requests] = [lookUps.map(({ hops }) => hops), lookUps.map(({ requests }) => requests)];
    return [
      percentile(hops, 50),
      Math.max(...hops),
      percentile(requests, 50),
      `${answered} of ${readers.length * REQUESTS_EACH}`,
    ];
  }
}

export async function simulation(): Promise<void> {
  const swarm = new Simulation();
  await swarm.populate();
  const { nodes, now } = swarm;
  const announcers = nodes.map((node) => new Announcer(node));
  const announce = async () => {
    swarm.clock += RENEWAL_SECONDS;
    for (const [index, announcer] of announcers.entries()) await announcer.announce([offerOf(index)]);
  };
  await announce();
  const readers = nodes
    .filter((_, index) => index % READER_STEP === 0)
    .map((node, index) => ({ node, directory: new Directory(node, { now }), id: modelId(offerOf(index)) }));
  for (const { directory } of readers) await directory.refresh();

  const title = `${PEERS} peers, ${MODELS} models`;
  const traffic = table(`${title}: traffic per peer`, "work", "messages/s", "kB/s", "busiest holder, kB/s");
  traffic("announcing one model", ...(await swarm.traffic(PEERS, announce)));
  const read = async (each: (reader: (typeof readers)[0]) => Promise<void>) =>
    swarm.traffic(readers.length, async () => {
      for (const reader of readers) await each(reader);
    });
  traffic("reading the catalogue", ...(await read(({ directory }) => directory.refresh())));
  traffic("following one model's replicas", ...(await read(({ directory, id }) => directory.follow(id))));

  const row = table(
    `${title}: look-ups`,
    "swarm",
    "hops, median",
    "hops, most",
    "requests, median",
    "calls answered",
  );
  row("whole", ...(await swarm.use(readers)));
  for (const [index, { peerId }] of nodes.entries())
    if (index % 3 === 1 && index % READER_STEP !== 0) swarm.network.nodes.delete(peerId);
  row("just after a third has died", ...(await swarm.use(readers)));
}
