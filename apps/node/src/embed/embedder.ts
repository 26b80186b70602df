import { basename } from "node:path";
import { invalidArgument } from "@pollen-ml/core";
import { ComputePool, type Model } from "@pollen-ml/model-runtime";
import { detectTask, loadTextModel, openModelFiles } from "@pollen-ml/text-models";
import { downloadProgress } from "../cli/download-progress.js";
import { callNode, findNode } from "../cli/running-node.js";
import type { EmbedOptions } from "../commands/embed.js";
import { type NodeStatus, STATUS_PATH } from "../status/report.js";

export interface Embedder extends Pick<Model, "infer" | "stop"> {
  /** How many requests keep it busy. */
  readonly concurrency: number;
}

/** Results are written in order, so a fast replica needs work to go on with while a slow one is awaited. */
const REQUESTS_PER_REPLICA = 3;
const LOCAL_FLAGS = ["precision", "pooling", "device", "threads"] as const;

export async function localEmbedder(
  reference: string,
  options: EmbedOptions,
  notify: (message: string) => void,
  signal: AbortSignal,
): Promise<Embedder> {
  const { precision, pooling, device, threads } = options;
  const { onProgress, stop } = downloadProgress(notify);
  try {
    const files = await openModelFiles(reference, { onProgress, signal });
    const task = await detectTask(files);
    if (task && task !== "embedding")
      throw invalidArgument(`${reference} is a model for ${task}, not for embedding`);
    const model = await loadTextModel(files, {
      precision,
      pooling,
      device,
      pool: new ComputePool({ threads }),
      signal,
    });
    for (const notice of model.description.notices) notify(notice);
    return { infer: (request) => model.infer(request), stop: () => model.stop(), concurrency: 2 };
  } finally {
    stop();
  }
}

export async function remoteEmbedder(reference: string, options: EmbedOptions): Promise<Embedder> {
  const flag = LOCAL_FLAGS.find((name) => options[name] !== undefined);
  if (flag) throw invalidArgument(`--${flag} is the node's to choose; give it to 'pollen serve'`);
  const node = findNode(options);
  const name = basename(reference.split("@")[0]);
  const { outputs } = await callNode<{ outputs: { name: string }[] }>(
    node,
    `/v2/models/${encodeURIComponent(name)}`,
  );
  if (!outputs.some((output) => output.name === "embedding"))
    throw invalidArgument(`the node's '${name}' is not an embedding model`);

  const { swarm } = await callNode<NodeStatus>(node, STATUS_PATH);
  const replicas = swarm.models.find((model) => model.name === name)?.replicas.length || 1;

  const { ModelClient } = await import("@pollen-ml/triton-bridge");
  const client = new ModelClient(node.url, name, { headers: node.headers, inferenceTimeoutMs: Infinity });
  return {
    infer: ({ inputs, parameters, signal }) => client.infer(inputs, { parameters, signal }),
    stop: () => client.close(),
    concurrency: REQUESTS_PER_REPLICA * replicas,
  };
}
