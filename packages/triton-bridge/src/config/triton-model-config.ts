import type { DType, Shape } from "@pollen-ml/tensor-serialization";

// PyTriton's description of a model, in TypeScript spelling.

export const DeviceKind = {
  KIND_AUTO: "KIND_AUTO",
  KIND_CPU: "KIND_CPU",
  KIND_GPU: "KIND_GPU",
  KIND_MODEL: "KIND_MODEL",
} as const;
export type DeviceKind = keyof typeof DeviceKind;

export const TimeoutAction = { REJECT: "REJECT", DELAY: "DELAY" } as const;
export type TimeoutAction = keyof typeof TimeoutAction;

export interface TensorSpec {
  readonly name: string;
  /** Without the batch axis. -1 marks a dimension of any size. */
  readonly shape: Shape;
  readonly dtype: DType;
  /** Inputs only. */
  readonly optional?: boolean;
}

export interface QueuePolicy {
  readonly timeoutAction?: TimeoutAction;
  readonly defaultTimeoutMicroseconds?: number;
  readonly allowTimeoutOverride?: boolean;
  readonly maxQueueSize?: number;
}

export interface DynamicBatcher {
  readonly maxQueueDelayMicroseconds?: number;
  readonly preferredBatchSize?: readonly number[];
  readonly preserveOrdering?: boolean;
  readonly priorityLevels?: number;
  readonly defaultPriorityLevel?: number;
  readonly defaultQueuePolicy?: QueuePolicy;
  readonly priorityQueuePolicy?: Readonly<Record<number, QueuePolicy>>;
}

export interface WarmupInput {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly zeroData?: boolean;
  readonly randomData?: boolean;
  readonly inputDataFile?: string;
}

export interface ModelWarmup {
  readonly name: string;
  readonly batchSize: number;
  readonly inputs: Readonly<Record<string, WarmupInput>>;
  readonly count: number;
}

export type TritonModelConfigInit = Partial<TritonModelConfig> & Pick<TritonModelConfig, "modelName">;

export class TritonModelConfig {
  readonly modelName: string;
  readonly modelVersion: number;
  readonly backend: string;
  readonly batching: boolean;
  /** 0 when `batching` is off. */
  readonly maxBatchSize: number;
  readonly batcher?: DynamicBatcher;
  /** The number of instances on each kind of device. `null` leaves it to the server. */
  readonly instanceGroup: Readonly<Partial<Record<DeviceKind, number | null>>>;
  readonly decoupled: boolean;
  readonly backendParameters: Readonly<Record<string, string>>;
  readonly inputs: readonly TensorSpec[];
  readonly outputs: readonly TensorSpec[];
  readonly responseCache?: { readonly enable: boolean };
  readonly modelWarmup: readonly ModelWarmup[];

  constructor(init: TritonModelConfigInit) {
    this.modelName = init.modelName;
    this.modelVersion = init.modelVersion ?? 1;
    this.backend = init.backend ?? "python";
    this.batching = init.batching ?? true;
    this.maxBatchSize = this.batching ? (init.maxBatchSize ?? 4) : 0;
    this.batcher = this.batching ? init.batcher : undefined;
    this.instanceGroup = init.instanceGroup ?? {};
    this.decoupled = init.decoupled ?? false;
    this.backendParameters = init.backendParameters ?? {};
    this.inputs = init.inputs ?? [];
    this.outputs = init.outputs ?? [];
    this.responseCache = init.responseCache;
    this.modelWarmup = init.modelWarmup ?? [];
  }
}
