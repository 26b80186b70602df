import { availableParallelism } from "node:os";
import { embed, loadTextModel } from "@pollen-ml/text-models";
import { cosine } from "../../tests/text-models/support.js";
import { comparisonTable, formatFigure, median, percentile } from "../report.js";
import { idealRate, publishedGraph, teiRate } from "./bare-runtime.js";
import { MINILM, MINILM_ONNX, sentences } from "./corpus.js";
import { inTurns, throughput } from "./load.js";
import { type EmbeddingServer, LOADS, startInfinity, startOurs } from "./servers.js";

const unit = "texts/s";
const cores = availableParallelism();

async function cosines(a: EmbeddingServer, b: EmbeddingServer, texts: string[]): Promise<number[]> {
  const [left, right] = [JSON.parse(await a.send(texts)).data, JSON.parse(await b.send(texts)).data];
  return texts.map((_, row) => cosine(left[row].embedding, right[row].embedding));
}

export async function benchInfinity(): Promise<void> {
  const [ours, peer] = [await startOurs(MINILM), await startInfinity()];
  if (Math.min(...(await cosines(ours, peer, sentences(16)))) < 0.9999)
    throw new Error("the servers disagree");
  const print = comparisonTable("Embeddings over HTTP", "infinity");
  for (const load of Object.values(LOADS)) {
    const texts = sentences(load.callers === 1 ? 128 : 384);
    const rates = await inTurns({
      ours: () => throughput(texts, load, ours.send),
      peer: () => throughput(texts, load, peer.send),
    });
    print({ name: load.name, unit, ...rates, target: load.callers === 1 ? 3 : 5 });
  }
  await Promise.all([ours.stop(), peer.stop()]);
}

/** Pollen serving `id`, beside bare ONNX Runtime on the very graph that it runs. */
export async function benchCeiling(id: string): Promise<void> {
  const texts = sentences(768);
  const model = await loadTextModel(id);
  await model.stop();
  const server = await startOurs(id);
  const rates = await inTurns({
    ideal: () => idealRate(model.graphPath, texts, cores),
    crowd: () => throughput(texts, LOADS.crowd, server.send),
    batched: () => throughput(texts, LOADS.batched, server.send),
    tei: async () => teiRate(await publishedGraph(), texts, cores),
  });
  await server.stop();

  const print = comparisonTable(`${id} over HTTP, loaded`, "bare ONNX Runtime");
  for (const load of ["crowd", "batched"] as const) {
    const row = { unit, ours: rates[load] };
    print({ ...row, name: `${LOADS[load].name} / ideal batches`, peer: rates.ideal, target: 0.9 });
    print({
      ...row,
      name: `${LOADS[load].name} / text-embeddings-inference's policy`,
      peer: rates.tei,
      target: 2,
    });
  }
}

export async function benchPadding(): Promise<void> {
  console.log("\n### Padding, as a share of positions (target: under 5%)\n");
  for (const id of [MINILM, MINILM_ONNX]) {
    for (const load of [LOADS.crowd, LOADS.batched]) {
      const model = await loadTextModel(id);
      await throughput(sentences(512), load, (texts) => embed(model, texts));
      await model.stop();
      const share = `${formatFigure(100 * (1 - model.usage.tokens / model.usage.positions))}%`;
      console.log(
        `- ${id}, ${load.name}: ${id === MINILM ? `none in the dense layers, ${share} in attention` : share}`,
      );
    }
  }
}

export async function benchLatency(): Promise<void> {
  const server = await startOurs(MINILM);
  const time = async (texts: string[]) => {
    const start = performance.now();
    await server.send(texts);
    return performance.now() - start;
  };
  const queries = async () => {
    const times: number[] = [];
    for (let count = 0; count < 100; count++) {
      times.push(await time(["how do bees carry pollen?"]));
      await new Promise((resolve) => setTimeout(resolve, 1 + ((count * 7) % 13)));
    }
    return `median ${formatFigure(median(times))} ms, 99th percentile ${formatFigure(percentile(times, 98))} ms`;
  };
  console.log(`\n### A lone query\n\n- idle: ${await queries()}`);
  const texts = sentences(2048);
  let running = true;
  const bulk = async () => {
    while (running) await server.send(texts.slice(0, 1024));
  };
  const bulks = Promise.all([bulk(), bulk()]);
  console.log(`- beside two callers that send 1,024 texts a request: ${await queries()}`);
  running = false;
  await bulks;
  await server.stop();
}

export async function benchInt8(): Promise<void> {
  const [int8, fp32] = [await startOurs(MINILM, "--precision", "int8"), await startOurs(MINILM)];
  const print = comparisonTable("int8 over HTTP", "fp32");
  for (const load of Object.values(LOADS)) {
    const texts = sentences(load.callers === 1 ? 128 : 640);
    const rates = await inTurns({
      ours: () => throughput(texts, load, int8.send),
      peer: () => throughput(texts, load, fp32.send),
    });
    print({ name: load.name, unit, ...rates, target: load.callers === 1 ? undefined : 2 });
  }
  const agreement = await cosines(int8, fp32, sentences(512));
  console.log(
    `\nCosine to fp32: median ${median(agreement).toFixed(4)}, least ${Math.min(...agreement).toFixed(4)}`,
  );
  await Promise.all([int8.stop(), fp32.stop()]);
}
