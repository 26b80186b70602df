import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { parseDefinition } from "../config/definition.js";
import { Pipeline } from "../pipeline/pipeline.js";
import { toBytes } from "../text/utf8.js";
import { type Chunk, encodeChunk } from "./chunk.js";

const port = parentPort as MessagePort;
const { toTokens } = Pipeline.from(parseDefinition(toBytes(workerData)));

port.on("message", (chunk: Chunk) => {
  try {
    const encoded = encodeChunk(toTokens, chunk);
    port.postMessage(encoded, [encoded.ids.buffer as ArrayBuffer]);
  } catch {
    // The calling thread encodes the chunk again, and so throws the error itself.
    port.postMessage(undefined);
  }
});
port.postMessage("ready");
