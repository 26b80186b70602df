// Encodes large batches here, and then in a forked child and in a worker. It never closes its tokenizer.
import { deepStrictEqual } from "node:assert";
import { fork } from "node:child_process";
import { once } from "node:events";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { Tokenizer } from "@pollen-ml/tokenizers";

const threads = [];
let chunksSent = 0;
// A listener for messages would itself keep the process alive.
process.on("worker", (worker) => {
  const { postMessage } = worker;
  threads.push(worker);
  worker.postMessage = (...message) => {
    chunksSent++;
    postMessage.apply(worker, message);
  };
});

async function encodeBatches() {
  const tokenizer = await Tokenizer.fromFile(process.env.TOKENIZER);
  const texts = Array.from({ length: 600 }, (_, index) => `花粉 and flower ${index}. `.repeat(50));
  const show = ({ ids, offsets }) => `${ids} ${offsets.at(-1)}`;
  const expected = texts.map((text) => show(tokenizer.encode(text)));
  const isParallel = process.env.TOKENIZERS_PARALLELISM === "true";
  chunksSent = 0;
  for (let round = 0; round < 4 || (isParallel && chunksSent < 8); round++) {
    const options = { threads: 2, offsets: round % 2 ? "utf16" : undefined };
    deepStrictEqual((await tokenizer.encodeBatch(texts, options)).map(show), expected);
  }
  return { last: expected.at(-1), threads: threads.length };
}

const own = await encodeBatches();
if (!isMainThread) parentPort.postMessage(own);
else if (process.send) process.send(own, () => process.disconnect());
else {
  const [child] = await once(fork(import.meta.filename), "message");
  const [worker] = await once(new Worker(import.meta.filename), "message");
  await encodeBatches();
  // A pool that held the process would have stopped its threads, for being idle, before this runs.
  process.once("beforeExit", () => {
    const leftIdle = threads.at(-1).threadId > 0;
    console.log(JSON.stringify({ own, child, worker, leftIdle }));
  });
}
