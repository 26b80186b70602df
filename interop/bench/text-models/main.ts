import { benchFile, benchMemory, benchRerank } from "./bulk.js";
import { MINILM, MINILM_ONNX } from "./corpus.js";
import { benchCeiling, benchInfinity, benchInt8, benchLatency, benchPadding } from "./http.js";

const CASES: Readonly<Record<string, () => Promise<void>>> = {
  infinity: benchInfinity,
  ceiling: () => benchCeiling(MINILM),
  "ceiling-onnx": () => benchCeiling(MINILM_ONNX),
  padding: benchPadding,
  latency: benchLatency,
  int8: benchInt8,
  file: benchFile,
  rerank: benchRerank,
  memory: benchMemory,
};

export async function run(cases: string[]): Promise<void> {
  const unknown = cases.find((name) => !Object.hasOwn(CASES, name));
  if (unknown) throw new Error(`no case '${unknown}'; choose from ${Object.keys(CASES).join(", ")}`);
  // ONNX Runtime reports usage to its maker unless told otherwise.
  process.env.ORT_DISABLE_TELEMETRY ??= "1";
  for (const name of cases.length > 0 ? cases : Object.keys(CASES)) await CASES[name]();
}
