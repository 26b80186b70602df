import { parse } from "node:path";
import type { Model, ModelInfo } from "../model.js";
import type { SchedulerOptions } from "../scheduler/options.js";
import { ScheduledModel } from "../scheduler/scheduled-model.js";
import { OnnxRunner } from "./runner.js";
import { SessionGroup, type SessionGroupOptions } from "./session-group.js";
import { completeSignature, type Signature } from "./signature.js";

export interface OnnxModelOptions extends SessionGroupOptions, Partial<Signature> {
  /** The file's stem by default. */
  readonly name?: string;
  readonly version?: string;
  readonly scheduler?: SchedulerOptions;
}

/** Serves an ONNX file from worker threads. What the options leave out is read from the file. */
export async function loadOnnxModel(path: string, options: OnnxModelOptions = {}): Promise<Model> {
  const sessions = await SessionGroup.open(path, options);
  try {
    const info: ModelInfo = {
      name: options.name ?? parse(path).name,
      version: options.version ?? "1",
      platform: "onnxruntime_onnx",
      ...completeSignature(sessions.signature, options),
    };
    const runner = new OnnxRunner(info, sessions, options.maxBatchSize === undefined);
    return new ScheduledModel(info, runner, options.scheduler);
  } catch (error) {
    await sessions.close();
    throw error;
  }
}
