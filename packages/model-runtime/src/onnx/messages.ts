import type { TensorInfo } from "../model.js";
import type { PortableTensor } from "../pool/portable-tensors.js";

export type Device = "cpu" | "cuda";

export interface GraphTensor extends TensorInfo {
  /** The symbolic name of the first dimension, where that is dynamic and has one. */
  readonly firstAxisName?: string;
}

export interface GraphSignature {
  readonly inputs: readonly GraphTensor[];
  readonly outputs: readonly GraphTensor[];
}

export interface SessionSettings {
  readonly path: string;
  readonly threads: number;
  readonly device: Device;
  readonly deviceId?: number;
  readonly optionalInputs?: readonly string[];
}

export type WorkerCall =
  | [kind: "load", settings: SessionSettings]
  | [kind: "run", inputs: PortableTensor[], outputs: readonly string[] | undefined]
  | [kind: "release"];

export type RunResult = [outputs: PortableTensor[], durationMs: number];
