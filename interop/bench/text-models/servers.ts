import { dirname, join } from "node:path";
import getPort from "get-port";
import { startPollen } from "../../support/pollen.js";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";
import { MINILM, sentences } from "./corpus.js";
import { type Load, post, throughput } from "./load.js";

export interface EmbeddingServer {
  send(texts: string[]): Promise<string>;
  stop(): Promise<void>;
}

export const LOADS = {
  lone: { name: "one caller", callers: 1, textsPerRequest: 1 },
  crowd: { name: "32 callers", callers: 32, textsPerRequest: 1 },
  batched: { name: "4 callers, 32 texts a request", callers: 4, textsPerRequest: 32 },
} satisfies Record<string, Load & { name: string }>;

const INFINITY_BATCH_SIZE = process.env.INFINITY_BATCH_SIZE ?? "8";

export async function startOurs(model: string, ...flags: string[]): Promise<EmbeddingServer> {
  const node = await startPollen([model, ...flags]);
  const send = (input: string[]) => post(`http://${node.http}/v1/embeddings`, { input });
  await warmUp(send);
  return { send, stop: node.stop };
}

/** Short texts, because it takes many requests to warm a JIT compiler, and load to open the per-core sessions. */
export async function warmUp(send: (texts: string[]) => Promise<unknown>): Promise<void> {
  const texts = sentences(128).map((text) => text.slice(0, 10));
  for (const end = performance.now() + 2500; performance.now() < end; )
    await throughput(texts, LOADS.crowd, send);
}

export async function startInfinity(): Promise<EmbeddingServer> {
  const port = await getPort();
  const flags = [
    "--model-id",
    MINILM,
    "--host",
    "127.0.0.1",
    "--port",
    `${port}`,
    "--engine",
    "torch",
    "--dtype",
    "float32",
  ];
  const service = new Service(
    join(dirname(python("infinity")), "infinity_emb"),
    ["v2", ...flags, "--no-bettertransformer", "--no-model-warmup", "--batch-size", INFINITY_BATCH_SIZE],
    { env: { ...process.env, DO_NOT_TRACK: "1", INFINITY_ANONYMOUS_USAGE_STATS: "0" } },
  );
  await service.waitForOutput(/Uvicorn running/);
  const send = (input: string[]) => post(`http://127.0.0.1:${port}/embeddings`, { input, model: MINILM });
  await warmUp(send);
  return { send, stop: () => service.stop() };
}
