import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { Tensor, toNpy } from "@pollen-ml/tensor-serialization";
import { python } from "../../support/python.js";
import { Agent } from "../../tests/hivemind/agent.js";
import { comparisonTable } from "../report.js";
import { inTurns } from "../text-models/load.js";
import { addressOf, ask, atLeast, keep, node, SECONDS, scratchFolder, table, worker } from "./support.js";
import type { Load, LoadResult } from "./worker.js";

const [WIDTH, HIDDEN, WIDE] = [64, 256, 4096];
const HANDLERS = process.env.HIVEMIND_HANDLERS ?? "1";

/** Serves a small feed-forward block and a wide ReLU, and leaves the weights in `folder` for torch. */
async function serveExperts(folder: string) {
  const weights = (rows: number, columns: number) =>
    new Tensor(
      "FP32",
      [rows, columns],
      new Float32Array(rows * columns).map((_, index) => Math.sin(index ** 2) / 8),
    );
  const [up, down] = [weights(WIDTH, HIDDEN), weights(HIDDEN, WIDTH)];
  for (const [name, tensor] of Object.entries({ up, down }))
    writeFileSync(join(folder, `${name}.npy`), toNpy(tensor));
  async function save(name: string, width: number, body: (graph: OnnxGraph, x: string) => string) {
    const graph = new OnnxGraph(name);
    graph.output("y", "FP32", ["batch", width], body(graph, graph.input("x", "FP32", ["batch", width])));
    await graph.save(join(folder, `${name}.onnx`));
    return join(folder, `${name}.onnx`);
  }
  const files = [
    await save("ffn.0", WIDTH, (graph, x) => {
      const hidden = graph.node("Relu", [graph.node("MatMul", [x, graph.initializer("up", up)])]);
      return graph.node("MatMul", [hidden, graph.initializer("down", down)]);
    }),
    await save("relu.0", WIDE, (graph, x) => graph.node("Relu", [x])),
  ];

  let expected = 0;
  for (let unit = 0; unit < HIDDEN; unit++) {
    const sum = up.data.reduce((total, value, index) => total + (index % HIDDEN === unit ? value : 0), 0);
    expected += Math.max(0, sum) * down.data[(unit + 1) * WIDTH - 1];
  }
  const server = await node(...files, "--open-swarm");
  const client = worker();
  const peerId = await client.call<string>("connect", { address: await addressOf(server) });
  return { server, client, peerId, small: { name: "ffn.0", shape: [1, WIDTH], expected } };
}

async function rate(client: Agent, load: Partial<Load>): Promise<number> {
  const result = await client.call<LoadResult>("load", { seconds: SECONDS, ...load });
  assert.equal(result.failures, 0);
  return result.rate;
}

export async function experts(): Promise<void> {
  const folder = scratchFolder();
  const script = join(import.meta.dirname, "worker.py");
  const theirs = keep(Agent.python(script));
  const { client: ours, small } = await serveExperts(folder);
  const PYTHONPATH = join(import.meta.dirname, "../../tests/hivemind");
  const server = keep(new Agent(python("hivemind"), ["-B", script, folder, HANDLERS], { PYTHONPATH }));
  await theirs.call("connect", { address: (await server.waitForOutput(/serving at (\S+)\n/))[1] });

  const report = comparisonTable("A forward on an expert", "hivemind");
  const large = { name: "relu.0", shape: [1024, WIDE], expected: 1 };
  for (const [name, expert, callers, target] of [
    ["small, 64 callers", small, 64, 4],
    ["small, one caller", small, 1, 4],
    ["16 MB each way", large, 1, 1.5],
  ] as const) {
    for (const client of [ours, theirs]) {
      await client.call("choose", expert);
      await rate(client, { callers });
    }
    const rates = await inTurns({
      ours: () => rate(ours, { callers }),
      peer: () => rate(theirs, { callers }),
    });
    report({ name, unit: "calls/s", target, ...rates });
  }
}

export async function bidding(): Promise<void> {
  const { server, client, peerId, small } = await serveExperts(scratchFolder());
  await ask(server, "dust", "grant", peerId, "1000000000");
  await client.call("choose", small);
  const row = table("The cost of bidding", "callers", "free, calls/s", "bidding, calls/s", "ratio", "target");
  for (const callers of [64, 1]) {
    for (const bid of [undefined, 1]) await rate(client, { callers, bid });
    const { free, paid } = await inTurns({
      free: () => rate(client, { callers }),
      paid: () => rate(client, { callers, bid: 1 }),
    });
    row(callers, free, paid, paid / free, atLeast(paid / free, 0.9));
  }
}
