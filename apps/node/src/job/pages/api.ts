import type { TensorPreview } from "@pollen-ml/job-dashboard";
import type { ModelInfo } from "@pollen-ml/model-runtime";

// What travels between the node and its pages.

/** One second of a model's work. Latency and batch size are means, and null where nothing ran. */
export type LoadSample = [
  at: number,
  requestsPerSecond: number,
  latencyMs: number | null,
  batchSize: number | null,
];

export interface ModelReport {
  readonly info: ModelInfo;
  readonly load: readonly LoadSample[];
}

/** The fields of the form, by input name, as they were typed. */
export type TrialFields = Readonly<Record<string, string>>;

export interface TrialResponse {
  readonly outputs: readonly TensorPreview[];
  readonly parameters: Readonly<Record<string, string>>;
}

export interface Trial {
  readonly durationMs: number;
  readonly responses: readonly TrialResponse[];
  /** A decoupled model had further responses, and was cancelled. */
  readonly truncated: boolean;
}
