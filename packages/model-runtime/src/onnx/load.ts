import { parse } from "node:path";
import type { Model, ModelInfo } from "../model.js";
import { DeferredRunner } from "../scheduler/deferred-runner.js";
import type { BatchRunner, SchedulerOptions } from "../scheduler/options.js";
import { ScheduledModel } from "../scheduler/scheduled-model.js";
import { onnxFingerprint } from "./fingerprint.js";
import type { GraphSignature } from "./messages.js";
import { OnnxRunner } from "./runner.js";
import { SessionGroup, type SessionGroupOptions } from "./session-group.js";
import { completeSignature, type Signature } from "./signature.js";

export interface OnnxModelOptions extends SessionGroupOptions, Partial<Signature> {
  /** The file's stem by default. */
  readonly name?: string;
  readonly version?: string;
  readonly scheduler?: SchedulerOptions;
}

export interface OpenedRunner {
  readonly info: ModelInfo;
  readonly runner: BatchRunner;
  readonly fingerprint?: () => Promise<string>;
}

/** Serves an ONNX file from worker threads. What the options leave out is read from the file. */
export async function loadOnnxModel(path: string, options: OnnxModelOptions = {}): Promise<Model> {
  const { info, runner, fingerprint } = await openOnnxRunner(path, options);
  return new ScheduledModel(info, runner, { ...options.scheduler, fingerprint });
}

/** The parts of such a model, for a caller who puts something between its queue and its runner. */
export async function openOnnxRunner(path: string, options: OnnxModelOptions = {}): Promise<OpenedRunner> {
  const optionalInputs = options.inputs?.filter(({ optional }) => optional).map(({ name }) => name);
  const sessions = await SessionGroup.open(path, { optionalInputs, ...options });
  try {
    const fingerprint = onnxFingerprint(path);
    const info = describe(path, sessions.signature, options);
    return { info, runner: new OnnxRunner(info, sessions, options.maxBatchSize === undefined), fingerprint };
  } catch (error) {
    await sessions.close();
    throw error;
  }
}

/** The same for a file whose signature is known. It takes no memory until its first request. */
export function deferOnnxModel(path: string, graph: GraphSignature, options: OnnxModelOptions = {}): Model {
  const info = describe(path, graph, options);
  const open = async () =>
    new OnnxRunner(info, await SessionGroup.open(path, options), options.maxBatchSize === undefined);
  return new ScheduledModel(info, new DeferredRunner(open), {
    ...options.scheduler,
    fingerprint: onnxFingerprint(path),
  });
}

function describe(path: string, graph: GraphSignature, options: OnnxModelOptions): ModelInfo {
  return {
    name: options.name ?? parse(path).name,
    version: options.version ?? "1",
    platform: "onnxruntime_onnx",
    ...completeSignature(graph, options),
  };
}
