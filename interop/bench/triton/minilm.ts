import { availableParallelism } from "node:os";
import { startPollen } from "../../support/pollen.js";
import { startTriton, writeOnnxModel } from "../../support/triton.js";
import { type Comparison, comparisonTable } from "../report.js";
import { PROTOCOLS, race, requireSameAnswers, startScript, warmUp } from "./contenders.js";
import { miniLmFile, miniLmRepository, scratchFolder, TOKENS, writeTokenRequests } from "./models.js";

const model = "minilm";
const cores = availableParallelism();
const everyLength = Array.from({ length: 33 }, (_, index) => 8 + index);

export const MINILM_CASES = {
  "minilm-lone": [{ name: "24 tokens, one caller", lengths: [TOKENS], concurrency: 1, target: 1.3 }],
  "minilm-crowd": [{ name: "24 tokens, 32 callers", lengths: [TOKENS], concurrency: 32, target: 1.05 }],
  "minilm-mixed": [
    { name: "8, 16, 24 or 32 tokens, 32 callers", lengths: [8, 16, 24, 32], concurrency: 32, target: 1.5 },
    { name: "8 to 40 tokens, 32 callers", lengths: everyLength, concurrency: 32, target: 1.5 },
  ],
};

/** Rows per second of one session per core, at the best of several batch sizes. */
async function bareRuntimeRate(path: string): Promise<number> {
  const sessions = Array.from({ length: cores }, () => startScript("bare-runtime.ts", path, "8", "16", "32"));
  await Promise.all(sessions.map((session) => session.waitForOutput(/loaded/)));
  for (const session of sessions) session.process.stdin?.end("go");
  const outputs = await Promise.all(sessions.map((session) => session.waitForOutput(/rates (.*)\n/)));
  const rates: number[][] = outputs.map((match) => JSON.parse(match[1]));
  return Math.max(...rates[0].map((_, size) => rates.reduce((sum, session) => sum + session[size], 0)));
}

export async function benchMiniLm(cases: readonly (keyof typeof MINILM_CASES)[]): Promise<void> {
  const path = await miniLmFile();
  const repository = scratchFolder();
  writeOnnxModel(repository, { name: model, path, maxBatchSize: 16, instances: cores, threads: 1 });
  writeOnnxModel(repository, { name: "wide", path, maxBatchSize: 16, instances: 1, threads: cores });
  const [pollen, triton] = await Promise.all([
    startPollen([await miniLmRepository()]),
    startTriton(repository),
  ]);
  const sample = { input_ids: [101, 7592, 102], attention_mask: [1, 1, 1], token_type_ids: [0, 0, 0] };
  await requireSameAnswers([triton, pollen], model, sample);
  await warmUp([pollen, triton], { model, concurrency: 32, inputData: writeTokenRequests([TOKENS]) });

  const print = comparisonTable("MiniLM", "Triton");
  const loaded: Omit<Comparison, "peer">[] = [];
  for (const key of cases) {
    for (const { name, lengths, concurrency, target } of MINILM_CASES[key]) {
      const inputData = writeTokenRequests(lengths);
      for (const protocol of PROTOCOLS) {
        const load = { model, protocol, concurrency, inputData };
        const contenders = [
          [pollen, load],
          [triton, load],
          [triton, { ...load, model: "wide" }],
        ] as const;
        const [ours, peer, wide] = await race(contenders.slice(0, key === "minilm-lone" ? 3 : 2));
        const row = { name: `${name}, ${protocol}`, unit: "requests/s", ours };
        print({ ...row, peer, target });
        if (wide) print({ ...row, name: "the same, with Triton set up for one caller only", peer: wide });
        if (key === "minilm-crowd") loaded.push(row);
      }
    }
  }
  await Promise.all([pollen.stop(), triton.stop()]);
  if (loaded.length === 0) return;

  const peer = await bareRuntimeRate(path);
  loaded
    .map((row) => ({ ...row, peer, target: 0.9 }))
    .forEach(comparisonTable("MiniLM beside the ceiling", "ONNX Runtime"));
}
