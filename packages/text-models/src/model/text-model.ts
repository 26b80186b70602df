import { createHash } from "node:crypto";
import { abortListeners } from "@pollen-ml/core";
import {
  type InferRequest,
  type InferResponse,
  type ModelInfo,
  onnxFingerprint,
  ScheduledModel,
  type SchedulerOptions,
} from "@pollen-ml/model-runtime";
import { Tensor, toFloat32 } from "@pollen-ml/tensor-serialization";
import type { TextModelDescription } from "../description/describe.js";
import { BatchPlanner, type BatchPolicy, type Part } from "./batch-plan.js";
import type { Head, Reader } from "./head.js";
import { readParameters } from "./parameters.js";
import { SequenceRunner, type Sessions } from "./runner.js";
import type { SequenceEncoder } from "./sequences.js";
import type { Sequence } from "./template.js";

const TEXT_PLATFORM = "pollen_text";
/** OpenAI's limit. */
export const MAX_TEXTS = 2048;
/** Several minutes of work for a small model, and room for eight requests of the largest size. */
const MAX_QUEUED_PARTS = 8 * MAX_TEXTS;

export interface TextModelInit {
  readonly name: string;
  readonly description: TextModelDescription;
  readonly encoder: SequenceEncoder;
  readonly head: Head;
  readonly graphPath: string;
  readonly sessions: Sessions;
  readonly batching: BatchPolicy;
  readonly scheduler?: SchedulerOptions;
}

/** A model that takes text. It tokenizes, queues the texts in parts by length, and pools what comes back. */
export class TextModel extends ScheduledModel {
  readonly description: TextModelDescription;
  readonly encoder: SequenceEncoder;
  /** The ONNX file that it runs. */
  readonly graphPath: string;
  readonly usage: Readonly<SequenceRunner["usage"]>;
  readonly #head: Head;
  readonly #planner: BatchPlanner;
  readonly #graphFingerprint: () => Promise<string>;

  constructor({ name, description, encoder, head, graphPath, sessions, batching, scheduler }: TextModelInit) {
    const runner = new SequenceRunner(sessions, head.graphOutput);
    super(modelInfo(name, head), runner, {
      queuePolicy: { maxQueueSize: MAX_QUEUED_PARTS },
      ...scheduler,
      maxBatchCost: batching.maxTokens,
      batchKey: (part) => (part as Part).lane,
      rank: (part) => (part as Part).rank,
      cost: (request) => (request as Partial<Part>).tokens ?? encoder.estimateTokens(request.inputs),
    });
    this.description = description;
    this.encoder = encoder;
    this.graphPath = graphPath;
    this.usage = runner.usage;
    this.#head = head;
    this.#planner = new BatchPlanner(batching);
    this.#graphFingerprint = onnxFingerprint(graphPath);
  }

  /** The answers depend on the tokenizer and the pooling as much as on the weights. */
  override async fingerprint(): Promise<string> {
    const { notices, ...description } = this.description;
    const settings = JSON.stringify([description, this.encoder.tokenizer], (_, value) =>
      value instanceof Map ? [...value] : value,
    );
    return createHash("sha256")
      .update(await this.#graphFingerprint())
      .update(settings)
      .digest("hex");
  }

  protected override async execute(request: InferRequest): Promise<InferResponse> {
    const parameters = readParameters(request.parameters);
    const prompt = this.encoder.choosePrompt(parameters, request.inputs);
    const reader = this.#head.reader(parameters, this.encoder.promptLength(prompt));
    // A request that is being tokenized counts as waiting, or a swarm would take this node for idle.
    this.statistics.queued++;
    const sequences = await this.encoder
      .encode(request, prompt, parameters)
      .finally(() => this.statistics.queued--);
    const results = await this.#compute(sequences, reader, request);

    const response = reader.respond(new Tensor("FP32", [sequences.length, reader.width], results));
    const shape = [sequences.length, 1];
    const outputs = {
      ...response.outputs,
      token_count: new Tensor(
        "INT32",
        shape,
        Int32Array.from(sequences, ({ ids }) => ids.length),
      ),
      truncated: new Tensor(
        "BOOL",
        shape,
        Uint8Array.from(sequences, ({ truncated }) => Number(truncated)),
      ),
    };
    return { ...response, outputs };
  }

  /** Ends only when every part has, because the model may be unloaded as soon as the request is over. */
  async #compute(
    sequences: readonly Sequence[],
    reader: Reader,
    request: InferRequest,
  ): Promise<Float32Array> {
    request.signal?.throwIfAborted();
    const results = new Float32Array(sequences.length * reader.width);
    const siblings = new AbortController();
    const cancel = () => siblings.abort(request.signal?.reason);
    const listeners = request.signal && abortListeners(request.signal).add(cancel);

    const run = async (part: Part) => {
      const { outputs } = await super.execute(part);
      // Lets the scheduler hand the session its next batch first, so that pooling overlaps that run.
      if (this.statistics.queued > 0) await new Promise(setImmediate);
      const output = toFloat32(outputs[this.#head.graphOutput]);
      const stride = output.length / part.rows.length;
      for (const [index, row] of part.rows.entries()) {
        const own = output.subarray(index * stride, (index + 1) * stride);
        results.set(reader.read(own, sequences[row].ids.length), row * reader.width);
      }
    };
    const price = request.bid ? request.bid / this.cost(request) : 0;
    await this.#planner.withParts(sequences, { ...request, signal: siblings.signal }, price, (parts) =>
      Promise.all(parts.map((part) => run(part).catch((error) => siblings.abort(error)))),
    );
    listeners?.delete(cancel);
    siblings.signal.throwIfAborted();
    return results;
  }
}

function modelInfo(name: string, { inputs, outputs }: Head): ModelInfo {
  return {
    name,
    version: "1",
    platform: TEXT_PLATFORM,
    maxBatchSize: MAX_TEXTS,
    inputs,
    outputs: [
      ...outputs,
      { name: "token_count", dtype: "INT32", shape: [-1, 1] },
      { name: "truncated", dtype: "BOOL", shape: [-1, 1] },
    ],
  };
}
