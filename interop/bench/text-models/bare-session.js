// One ONNX Runtime session that takes prepared batches from a shared counter until none is left.
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import ort from "onnxruntime-node";

const { path, threads, batches, next } = workerData;
const session = await ort.InferenceSession.create(path, { intraOpNumThreads: threads });

const feeds = batches.map((rows) => {
  const length = Math.max(...rows.map((ids) => ids.length));
  const tensor = (value) => {
    const data = new BigInt64Array(rows.length * length);
    for (const [row, ids] of rows.entries()) data.set(Array.from(ids, value), row * length);
    return new ort.Tensor("int64", data, [rows.length, length]);
  };
  return { input_ids: tensor(BigInt), attention_mask: tensor(() => 1n), token_type_ids: tensor(() => 0n) };
});
for (const feed of feeds.slice(0, 4)) await session.run(feed);

parentPort.postMessage("ready");
await once(parentPort, "message");
for (let index = Atomics.add(next, 0, 1); index < feeds.length; index = Atomics.add(next, 0, 1))
  await session.run(feeds[index]);
parentPort.postMessage("done");
