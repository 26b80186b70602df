import { toPollenError } from "@pollen-ml/core";
import { Tensor } from "../tensor.js";
import type { Job, Outcome } from "./background.js";
import { deserializeTensor, serializeTensor } from "./serialize.js";

const port = process.getBuiltinModule("node:worker_threads").parentPort;

function run(job: Job): [Outcome, ArrayBufferLike] {
  if ("message" in job) {
    const tensor = deserializeTensor(job.message);
    return [{ result: tensor }, (tensor.data as Uint8Array).buffer];
  }
  const message = serializeTensor(new Tensor(job.dtype, job.shape, job.data), job.options);
  return [{ result: message }, message.buffer.buffer];
}

port?.on("message", (job: Job) => {
  try {
    const [outcome, memory] = run(job);
    port.postMessage(outcome, [memory as ArrayBuffer]);
  } catch (thrown) {
    const { code, message } = toPollenError(thrown);
    port.postMessage({ error: { code, message } } satisfies Outcome);
  }
});
