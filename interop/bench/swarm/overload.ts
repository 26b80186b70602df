import type { Agent } from "../../tests/hivemind/agent.js";
import { percentile } from "../report.js";
import { MINILM, sentences } from "../text-models/corpus.js";
import { measure, SERVICE_MS } from "./replicas.js";
import { addressOf, ask, atMost, node, SECONDS, stopAll, table, worker } from "./support.js";

interface Server {
  readonly address: string;
  grant(peerId: string): Promise<unknown>;
}

/** One peer sends twice what the server can carry, for free, while another bids. */
async function contend({ address, grant }: Server, target: object): Promise<(string | number)[]> {
  const [bidder, crowd] = [worker(), worker()];
  const [peerId] = await Promise.all(
    [bidder, crowd].map((client) => client.call<string>("connect", { address })),
  );
  await grant(peerId);
  for (const client of [bidder, crowd]) await client.call("choose", target);
  const p95 = async (client: Agent, bid?: number) =>
    percentile((await measure(client, { seconds: 3 * SECONDS, pauseMs: 20, bid })).latencies, 95);

  await measure(crowd, { seconds: SECONDS, callers: 32 });
  const capacity = (await measure(crowd, { seconds: SECONDS, callers: 32 })).rate;
  const idle = await p95(bidder, 1);
  const [loaded, free] = await Promise.all([
    p95(bidder, 1),
    measure(crowd, { seconds: 3 * SECONDS, arrivals: 2 * capacity }),
  ]);
  const completed = `${free.latencies.length} of ${free.latencies.length + free.failures}`;
  return [
    capacity,
    idle,
    loaded,
    loaded / idle,
    atMost(loaded / idle, 2),
    completed,
    percentile(free.latencies, 95),
  ];
}

export async function overload(): Promise<void> {
  const columns = ["capacity, calls/s", "bidder's p95 idle, ms", "loaded, ms", "ratio", "target"];
  const row = table(
    "Twice the load that a node can carry",
    "model",
    ...columns,
    "zero bids answered",
    "their p95, ms",
  );
  const waiting = worker();
  const address = await waiting.call<string>("serve", { ms: SERVICE_MS });
  const grant = (peerId: string) => waiting.call("grant", { peerId });
  row(`waits ${SERVICE_MS} ms`, ...(await contend({ address, grant }, { name: "wait", expected: 1 })));
  await stopAll();

  const miniLm = await node(MINILM, "--open-swarm");
  const server = {
    address: await addressOf(miniLm),
    grant: (id: string) => ask(miniLm, "dust", "grant", id, "1000000"),
  };
  row("MiniLM", ...(await contend(server, { name: "all-MiniLM-L6-v2", texts: sentences(64) })));
}
