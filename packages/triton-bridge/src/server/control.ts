import { createRequire } from "node:module";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import {
  EnsembleModel,
  type IndexEntry,
  type ModelRegistry,
  type TensorInfo,
} from "@pollen-ml/model-runtime";
import { servedConfig } from "../assembly/served-config.js";
import type { ModelConfig } from "../config/index.js";
import { Extensions } from "./extensions/extensions.js";
import { LogSettings } from "./extensions/log-settings.js";
import { SharedMemory } from "./extensions/shared-memory.js";
import type { TraceSettings } from "./extensions/trace-settings.js";
import type { ServerOptions } from "./options.js";
import { tritonStatistics } from "./statistics.js";

const EXTENSIONS = [
  "classification",
  "sequence",
  "model_repository",
  "model_repository(unload_dependents)",
  "schedule_policy",
  "model_configuration",
  "binary_tensor_data",
  "parameters",
  "statistics",
  "trace",
  "logging",
];
const FILE_PREFIX = "file:";

/** No region can be registered. perf_analyzer clears them all the same. */
const NO_CUDA_MEMORY: Pick<SharedMemory, "status" | "register" | "unregister"> = {
  status: (name) => new SharedMemory(false).status(name),
  register() {
    throw new PollenError("UNSUPPORTED", "CUDA shared memory is not supported; use system shared memory");
  },
  unregister() {},
};

/** Everything in the protocol but inference. Both servers send these replies as they stand. */
export class Control {
  readonly sharedMemory: SharedMemory;
  readonly cudaMemory = NO_CUDA_MEMORY;
  readonly extensions: Extensions;
  readonly log: LogSettings;
  readonly trace: TraceSettings;
  readonly #registry: ModelRegistry;
  readonly #options: ServerOptions;

  constructor(registry: ModelRegistry, options: ServerOptions, trace: TraceSettings) {
    this.sharedMemory = new SharedMemory(options.allowSharedMemory ?? false);
    this.extensions = new Extensions(registry, this.sharedMemory, options.maxRequestBytes);
    this.log = new LogSettings(options.log);
    this.trace = trace;
    this.#registry = registry;
    this.#options = options;
  }

  serverReady(): boolean {
    return this.#registry.ready && this.#options.isReady?.() !== false;
  }

  serverMetadata(): object {
    const { version } = createRequire(import.meta.url)("../../package.json");
    const extensions = this.#options.allowSharedMemory ? [...EXTENSIONS, "system_shared_memory"] : EXTENSIONS;
    return { name: "pollen", version, extensions };
  }

  /** A model that would be loaded on demand counts as ready, so that asking does not load it. */
  async modelReady(name: string, version?: string): Promise<boolean> {
    const registry = this.#registry;
    if (registry.versions(name).length === 0) await registry.onMissing?.(name);
    const model = registry.find(name, version);
    if (model instanceof EnsembleModel) {
      return (await Promise.all(model.steps.map((step) => this.modelReady(step.model, step.version)))).every(
        Boolean,
      );
    }
    if (model || !registry.loader || registry.versions(name).length > 0) return model !== undefined;
    return (await registry.sourcesOf(name)).length > 0;
  }

  async modelMetadata(name: string, version?: string): Promise<object> {
    const { info } = await this.#registry.acquire(name, version);
    const models = version ? [{ info }] : this.#registry.versions(name).toReversed();
    const describe = ({ name, dtype, shape }: TensorInfo) => ({ name, datatype: dtype, shape });
    return {
      name,
      versions: models.map((model) => model.info.version),
      platform: info.platform,
      inputs: info.inputs.map(describe),
      outputs: info.outputs.map(describe),
    };
  }

  async modelConfig(name: string, version?: string): Promise<ModelConfig> {
    return servedConfig(await this.#registry.acquire(name, version), this.#options.device);
  }

  statistics(name?: string, version?: string): object {
    let models = this.#registry.models();
    if (name) {
      const named = this.#registry.find(name, version);
      // Here alone, Triton counts an unknown model as a bad request.
      if (!named)
        throw invalidArgument(`model '${name}'${version ? ` version ${version}` : ""} is not available`);
      models = version ? [named] : this.#registry.versions(name).toReversed();
    }
    return { model_stats: models.map(tritonStatistics) };
  }

  async index(readyOnly: boolean): Promise<IndexEntry[]> {
    return (await this.#registry.index()).filter(({ state }) => !readyOnly || state === "READY");
  }

  async load(name: string, { config, ...others }: Readonly<Record<string, unknown>>): Promise<void> {
    this.#requireExplicitControl();
    let files: Record<string, Uint8Array> | undefined;
    for (const [key, bytes] of Object.entries(others)) {
      if (!key.startsWith(FILE_PREFIX) || !(bytes instanceof Uint8Array)) {
        throw invalidArgument(
          `the load parameter '${key}' is neither 'config' nor the bytes of a 'file:PATH'`,
        );
      }
      if (!config) throw invalidArgument("loading from files needs the parameter 'config' too");
      files ??= {};
      files[key.slice(FILE_PREFIX.length)] = bytes;
    }
    if (config !== undefined && typeof config !== "string") {
      throw invalidArgument("the load parameter 'config' must be a string of JSON");
    }
    await this.#registry.load(name, { config: config || undefined, files }).catch((error) => {
      // Triton reports every failed load as a bad request.
      throw invalidArgument(error.message, { cause: error });
    });
  }

  async unload(name: string, parameters: Readonly<Record<string, unknown>>): Promise<void> {
    this.#requireExplicitControl();
    await this.#registry.unload(name, { withNeeded: parameters.unload_dependents === true });
  }

  async stop(): Promise<void> {
    this.sharedMemory.unregister();
    await this.trace.stop();
  }

  #requireExplicitControl(): void {
    if (this.#options.modelControl === "explicit") return;
    throw new PollenError("UNAVAILABLE", "loading and unloading need --model-control-mode explicit");
  }
}
