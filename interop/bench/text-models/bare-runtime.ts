import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { downloadFile } from "@pollen-ml/hub";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { MINILM, MINILM_ONNX } from "./corpus.js";

const MAX_LENGTH = 256;
const IDEAL_BATCH_TOKENS = 256;
const TEI_BATCH_TEXTS = 8;

export const publishedGraph = (): Promise<string> => downloadFile(MINILM_ONNX, "onnx/model.onnx");

/** Texts per second on ONNX Runtime alone, with the tokenizing done beforehand and no pooling. */
async function timeBatches(
  path: string,
  groups: string[][],
  sessions: number,
  threads: number,
): Promise<number> {
  const tokenizer = await Tokenizer.fromPretrained(MINILM);
  const settings = { truncation: { maxLength: MAX_LENGTH }, padding: null };
  const batches = groups.map((texts) => texts.map((text) => tokenizer.encodeIds(text, settings)));
  const workerData = { path, threads, batches, next: new Int32Array(new SharedArrayBuffer(4)) };
  const workers = Array.from(
    { length: sessions },
    () => new Worker(new URL("./bare-session.js", import.meta.url), { workerData }),
  );
  const allAnswer = () => Promise.all(workers.map((worker) => once(worker, "message")));
  await allAnswer();
  const start = performance.now();
  for (const worker of workers) worker.postMessage("start");
  await allAnswer();
  const seconds = (performance.now() - start) / 1000;
  await Promise.all(workers.map((worker) => worker.terminate()));
  return groups.flat().length / seconds;
}

/** The ceiling: every text known in advance and sorted, on a single-threaded session for each core. */
export async function idealRate(path: string, texts: string[], cores: number): Promise<number> {
  const tokenizer = await Tokenizer.fromPretrained(MINILM);
  const lengthOf = (text: string) => tokenizer.encodeIds(text, { truncation: null, padding: null }).length;
  const sorted = texts.map((text) => ({ text, length: lengthOf(text) })).sort((a, b) => b.length - a.length);
  const groups: string[][] = [];
  while (sorted.length > 0) {
    groups.push(
      sorted
        .splice(0, Math.max(1, Math.floor(IDEAL_BATCH_TOKENS / sorted[0].length)))
        .map(({ text }) => text),
    );
  }
  return timeBatches(path, groups, cores, 1);
}

/** text-embeddings-inference's ONNX policy: eight texts in order of arrival, padded, on every core. */
export function teiRate(path: string, texts: string[], cores: number): Promise<number> {
  const groups = Array.from({ length: texts.length / TEI_BATCH_TEXTS }, (_, i) =>
    texts.slice(i * TEI_BATCH_TEXTS, (i + 1) * TEI_BATCH_TEXTS),
  );
  return timeBatches(path, groups, 1, cores);
}
