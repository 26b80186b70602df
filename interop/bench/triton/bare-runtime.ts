// One single-threaded ONNX Runtime session running MiniLM flat out. Prints its rows per second.
import { once } from "node:events";
import ort from "onnxruntime-node";
import { MINILM_INPUTS, TOKENS } from "./models.js";

const [path, ...batchSizes] = process.argv.slice(2);
const session = await ort.InferenceSession.create(path, { intraOpNumThreads: 1 });
console.log("loaded");
await once(process.stdin, "data");

const rates: number[] = [];
for (const rows of batchSizes.map(Number)) {
  const ones = new ort.Tensor("int64", new BigInt64Array(rows * TOKENS).fill(1n), [rows, TOKENS]);
  const feeds = Object.fromEntries(MINILM_INPUTS.map((name) => [name, ones]));
  await session.run(feeds);
  const start = performance.now();
  let done = 0;
  for (; performance.now() - start < 1500; done += rows) await session.run(feeds);
  rates.push((1000 * done) / (performance.now() - start));
}
console.log(`rates ${JSON.stringify(rates)}`);
