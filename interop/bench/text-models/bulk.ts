import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fromNpy } from "@pollen-ml/tensor-serialization";
import { writeTinyModel } from "../../../packages/text-models/test/tiny-model.js";
import { pollenCommand } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";
import { cosine } from "../../tests/text-models/support.js";
import { comparisonTable, formatFigure } from "../report.js";
import { MINILM, RERANKER, sentences } from "./corpus.js";
import { post, throughput } from "./load.js";
import { warmUp } from "./servers.js";

function timePeer<T>(task: string, model: string, inputs: unknown[]): { peer: number; results: T[] } {
  const options = {
    input: JSON.stringify([task, model, inputs]),
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 2 ** 28,
  } as const;
  const { rates, results } = JSON.parse(
    execFileSync(python("transformers"), [join(import.meta.dirname, "peer.py")], options),
  );
  console.error(`sentence-transformers by batch size: ${JSON.stringify(rates)}`);
  return { peer: Math.max(...Object.values<number>(rates)), results };
}

async function inScratch(work: (folder: string) => Promise<void> | void): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "pollen-bench-"));
  try {
    await work(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function benchFile(): Promise<void> {
  return inScratch((folder) => {
    const texts = sentences(4096);
    const { peer, results } = timePeer<number[]>("embed", MINILM, texts.slice(0, 1024));
    const [input, output] = [join(folder, "texts.txt"), join(folder, "vectors.npy")];
    writeFileSync(input, texts.join("\n"));
    const start = performance.now();
    execFileSync(process.execPath, [pollenCommand, "embed", MINILM, input, "-o", output], { stdio: "pipe" });
    const ours = (1000 * texts.length) / (performance.now() - start);

    const vectors = fromNpy(readFileSync(output)).data as Float32Array;
    const agrees = (vector: number[], row: number) =>
      cosine(vector, vectors.subarray(row * 384, (row + 1) * 384)) > 0.9999;
    if (!results.every(agrees)) throw new Error("the vectors disagree");
    const name = "the whole command / encode() alone";
    comparisonTable(
      "pollen embed",
      "sentence-transformers",
    )({ name, unit: "texts/s", ours, peer, target: 3 });
  });
}

export async function benchRerank(): Promise<void> {
  const query = "what did the general say before the battle?";
  const texts = sentences(512);
  const { peer, results } = timePeer<number>(
    "rerank",
    RERANKER,
    texts.map((text) => [query, text]),
  );
  const node = await startPollen([RERANKER]);
  const send = (texts: string[]) => post(`http://${node.http}/rerank`, { query, texts, raw_scores: true });
  await warmUp(send);
  let reply = "";
  const ours = await throughput(texts, { callers: 1, textsPerRequest: texts.length }, async (all) => {
    reply = await send(all);
  });
  await node.stop();
  const ranks: { index: number; score: number }[] = JSON.parse(reply);
  if (ranks.some(({ index, score }) => Math.abs(score - results[index]) > 1e-3))
    throw new Error("the scores disagree");
  comparisonTable(
    "Reranking",
    "CrossEncoder",
  )({ name: "512 passages, over HTTP / in process", unit: "pairs/s", ours, peer, target: 2 });
}

/** A tiny model that reads a few tokens, so that a million lines take under a minute and no weights hide a leak. */
export function benchMemory(): Promise<void> {
  return inScratch(async (folder) => {
    const model = writeTinyModel(join(folder, "tiny"), {
      files: { "sentence_bert_config.json": { max_seq_length: 6 } },
    });
    console.log("\n### Peak memory of pollen embed\n");
    for (const lines of [100_000, 1_000_000, 2_000_000]) {
      const input = join(folder, `${lines}.txt`);
      writeFileSync(input, sentences(lines).join("\n"));
      const run = new Service(process.execPath, [pollenCommand, "embed", model, input], {
        env: { ...process.env, HF_ASSETS_CACHE: folder },
      });
      let peakKb = 0;
      for (; run.running; await sleep(100)) {
        peakKb = Number(
          readFileSync(`/proc/${run.process.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1] ?? peakKb,
        );
      }
      if (run.process.exitCode !== 0) throw new Error(run.output);
      console.log(`- ${formatFigure(lines)} lines: ${formatFigure(peakKb / 1000)} MB`);
    }
  });
}
