import { join } from "node:path";
import { Compression } from "@pollen-ml/tensor-serialization/hivemind";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";
import type { Agent } from "../../tests/hivemind/agent.js";
import { type Comparison, comparisonTable, formatFigure, median, percentile } from "../report.js";
import { keep, SECONDS, stopAll } from "../swarm/support.js";
import { connected, serve, startHivemind, startPollen } from "./sides.js";

const ROUNDS = 3;
const DHT_PEERS = 8;
/** Eight processes compile their hot code on the same cores. */
const DHT_WARM_UPS = 6;
const P99_TARGET_MS = 10;

const here = (name: string) => join(import.meta.dirname, name);

const bothPairs = () =>
  Promise.all([connected(startPollen(), startPollen()), connected(startHivemind(), startHivemind())]);

/** The median of rounds that alternate between the two sides, after the rounds that warm up. */
async function compare(
  sides: Agent[],
  command: string,
  args: object = {},
  warmUps = 1,
): Promise<{ ours: number; peer: number }> {
  const figures: number[][] = [[], []];
  for (let round = 0; round < warmUps + ROUNDS; round++) {
    for (const [index, side] of sides.entries()) {
      figures[index].push(await side.call(command, { seconds: SECONDS, ...args }));
    }
  }
  const [ours, peer] = figures.map((rounds) => median(rounds.slice(warmUps)));
  return { ours, peer };
}

type Report = (row: Comparison) => void;

async function unary(
  report: Report,
  sides: Agent[],
  label: string,
  targets: [number, number],
): Promise<void> {
  for (const [index, callers] of [1, 64].entries()) {
    const name = `${label}, ${callers === 1 ? "one caller" : "64 callers"}`;
    report({
      name,
      unit: "calls/s",
      target: targets[index],
      ...(await compare(sides, "unary", { callers })),
    });
  }
}

const CASES: Record<string, (report: Report) => Promise<void>> = {
  async calls(report) {
    const sides = await bothPairs();
    await unary(report, sides, "unary", [4, 10]);
    report({
      name: "open stream",
      unit: "round trips/s",
      target: 2,
      ...(await compare(sides, "round_trips")),
    });
  },

  async bulk(report) {
    const sides = await bothPairs();
    for (const [size, part_bytes, target] of [
      ["64 KiB", 2 ** 16, 1.25],
      ["16 MiB", 2 ** 24, undefined],
    ] as const) {
      report({
        name: `stream of ${size} parts`,
        unit: "MB/s",
        target,
        ...(await compare(sides, "bulk", { part_bytes })),
      });
      const p99s: number[] = [];
      for (const side of sides) {
        p99s.push(percentile(await side.call("latencies_in_bulk", { seconds: 3 * SECONDS, part_bytes }), 99));
      }
      const [ours, peer] = p99s;
      const verdict = `${ours < P99_TARGET_MS ? "under" : "missed"} the target of ${formatFigure(P99_TARGET_MS)}`;
      report({
        name: `small calls during it, p99 (${verdict})`,
        unit: "ms",
        ours,
        peer,
        lowerIsBetter: true,
      });
    }
  },

  async "python-client"(report) {
    const sides = await Promise.all(
      [startPollen, startHivemind].map((start) => connected(startHivemind(), start())),
    );
    await unary(report, sides, "hivemind client", [0.8, 0.5]);
  },

  async dht(report) {
    const ours = Array.from({ length: DHT_PEERS }, startPollen);
    const addresses = await ours[0].call("join_dht");
    for (const worker of ours.slice(1)) await worker.call("join_dht", { addresses });
    const sides = [ours[DHT_PEERS - 1], startHivemind()];
    await sides[1].call("start_dht", { peers: DHT_PEERS });
    for (const operation of ["store", "get"]) {
      const name = `DHT ${operation} among ${DHT_PEERS} peers`;
      report({
        name,
        unit: "keys/s",
        target: 3,
        ...(await compare(sides, `dht_${operation}`, { callers: 1 }, DHT_WARM_UPS)),
      });
    }
  },

  async start(report) {
    const [ourServer, theirServer] = await Promise.all([serve(startPollen()), serve(startHivemind())]);
    const env = { ...process.env, PYTHONPATH: here("../../tests/hivemind") };
    const clients = [
      [process.execPath, here("first-call.js"), ourServer],
      [python("hivemind"), "-B", here("worker.py"), theirServer],
    ];
    const times: number[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, [command, ...args]] of clients.entries()) {
        const start = performance.now();
        const client = keep(new Service(command, args, { env }));
        await client.waitForOutput(/answered/);
        times[index].push(performance.now() - start);
        await client.stop("SIGKILL");
      }
    }
    const [ours, peer] = times.map(median);
    report({ name: "process start to first answer", unit: "ms", ours, peer, lowerIsBetter: true, target: 5 });
  },

  async codecs(report) {
    const sides = [startPollen(), startHivemind()];
    const measure = async (name: string, target: number | undefined, args: object) => {
      const figures = await compare(sides, "codec", { seconds: SECONDS / 2, shape: [4096, 1024], ...args });
      report({ name, unit: "MB/s", target, ...figures });
    };
    for (const [name, compression] of Object.entries(Compression)) {
      const target = name === "NONE" || name === "QUANTILE_8BIT" ? 2 : 0.5;
      await measure(`${name}, 16 MiB`, target, { compression });
    }
    await measure("NONE, 16 MiB, through protobuf bytes", 2, { compression: Compression.NONE, wire: true });
    await measure("FLOAT16, 16 KiB", undefined, { compression: Compression.FLOAT16, shape: [1, 4096] });
  },
};

export async function run(cases: string[]): Promise<void> {
  const unknown = cases.find((name) => !(name in CASES));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${Object.keys(CASES).join(", ")}`);
  const report = comparisonTable("Peer to peer", "hivemind");
  for (const name of cases.length > 0 ? cases : Object.keys(CASES))
    await CASES[name](report).finally(stopAll);
}
