import { invalidArgument } from "@pollen-ml/core";
import { type DType, isDType } from "@pollen-ml/tensor-serialization";

// `ModelConfig` of `model_config.proto`, in the form of Triton's HTTP JSON: scalars, lists and maps are
// always present, unset messages and `oneof` members are absent, enums are names and integers are numbers.

export type DataType = `TYPE_${Exclude<DType, "BYTES"> | "STRING" | "INVALID"}`;

/** A part of the config that Pollen carries without reading. */
type Opaque = Record<string, unknown>;

export interface ModelTensorConfig {
  name: string;
  data_type: DataType;
  /** Without the batch axis. */
  dims: number[];
  reshape?: { shape: number[] };
  is_shape_tensor: boolean;
  is_non_linear_format_io: boolean;
}

export interface ModelInputConfig extends ModelTensorConfig {
  format: "FORMAT_NONE" | "FORMAT_NHWC" | "FORMAT_NCHW";
  allow_ragged_batch: boolean;
  optional: boolean;
}

interface ModelOutputConfig extends ModelTensorConfig {
  label_filename: string;
}

export interface QueuePolicyConfig {
  timeout_action: "REJECT" | "DELAY";
  default_timeout_microseconds: number;
  allow_timeout_override: boolean;
  max_queue_size: number;
}

export interface DynamicBatchingConfig {
  preferred_batch_size: number[];
  max_queue_delay_microseconds: number;
  preserve_ordering: boolean;
  priority_levels: number;
  default_priority_level: number;
  default_queue_policy?: QueuePolicyConfig;
  priority_queue_policy: Record<string, QueuePolicyConfig>;
}

export interface ControlConfig {
  kind: `CONTROL_SEQUENCE_${"START" | "READY" | "END" | "CORRID"}`;
  int32_false_true: number[];
  fp32_false_true: number[];
  bool_false_true: boolean[];
  data_type: DataType;
}

export interface StateConfig {
  input_name: string;
  output_name: string;
  data_type: DataType;
  dims: number[];
  initial_state: { data_type: DataType; dims: number[]; zero_data?: boolean; data_file?: string }[];
}

export interface SequenceBatchingConfig {
  max_sequence_idle_microseconds: number;
  control_input: { name: string; control: ControlConfig[] }[];
  state: StateConfig[];
  direct?: { max_queue_delay_microseconds: number };
  oldest?: { max_queue_delay_microseconds: number; preferred_batch_size: number[] };
}

interface EnsembleStepConfig {
  model_name: string;
  /** -1 is the newest. */
  model_version: number;
  input_map: Record<string, string>;
  output_map: Record<string, string>;
}

export interface BatchInputConfig {
  kind:
    | "BATCH_ELEMENT_COUNT"
    | "BATCH_ACCUMULATED_ELEMENT_COUNT"
    | "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO"
    | "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE"
    | "BATCH_ITEM_SHAPE"
    | "BATCH_ITEM_SHAPE_FLATTEN";
  target_name: string[];
  data_type: DataType;
  source_input: string[];
}

export interface InstanceGroupConfig {
  name: string;
  kind: "KIND_AUTO" | "KIND_GPU" | "KIND_CPU" | "KIND_MODEL";
  count: number;
  gpus: number[];
  profile: string[];
  passive: boolean;
  host_policy: string;
  secondary_devices: Opaque[];
  rate_limiter?: Opaque;
}

export interface VersionPolicyConfig {
  latest?: { num_versions: number };
  all?: Record<string, never>;
  specific?: { versions: number[] };
}

interface WarmupInputConfig {
  data_type: DataType;
  dims: number[];
  zero_data?: boolean;
  random_data?: boolean;
  input_data_file?: string;
}

export interface WarmupConfig {
  name: string;
  batch_size: number;
  inputs: Record<string, WarmupInputConfig>;
  count: number;
}

export interface ModelConfig {
  name: string;
  platform: string;
  backend: string;
  runtime: string;
  version_policy?: VersionPolicyConfig;
  max_batch_size: number;
  input: ModelInputConfig[];
  output: ModelOutputConfig[];
  batch_input: BatchInputConfig[];
  batch_output: { kind: string; target_name: string[]; source_input: string[] }[];
  optimization?: Opaque;
  dynamic_batching?: DynamicBatchingConfig;
  sequence_batching?: SequenceBatchingConfig;
  ensemble_scheduling?: { step: EnsembleStepConfig[] };
  instance_group: InstanceGroupConfig[];
  default_model_filename: string;
  cc_model_filenames: Record<string, string>;
  metric_tags: Record<string, string>;
  parameters: Record<string, { string_value: string }>;
  model_warmup: WarmupConfig[];
  model_operations?: Opaque;
  model_transaction_policy?: { decoupled: boolean };
  model_repository_agents?: Opaque;
  response_cache?: { enable: boolean };
  model_metrics?: Opaque;
}

type DeepPartial<T> = T extends readonly (infer Item)[]
  ? readonly DeepPartial<Item>[]
  : T extends object
    ? { readonly [Key in keyof T]?: DeepPartial<T[Key]> }
    : T;

/** A config that leaves out any of its defaults. */
export type ModelConfigInit = DeepPartial<ModelConfig>;

export function dataTypeOf(dtype: DType): DataType {
  return dtype === "BYTES" ? "TYPE_STRING" : `TYPE_${dtype}`;
}

/** `subject` names the tensor in the error for a missing type. */
export function dtypeOf(dataType: DataType, subject: string): DType {
  const dtype = dataType === "TYPE_STRING" ? "BYTES" : String(dataType).slice("TYPE_".length);
  if (isDType(dtype)) return dtype;
  throw invalidArgument(
    `${subject}: expected a data_type such as TYPE_FP32, got ${dataType === "TYPE_INVALID" ? "none" : dataType}`,
  );
}
