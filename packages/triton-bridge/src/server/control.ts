import { createRequire } from "node:module";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { IndexEntry, ModelRegistry, TensorInfo } from "@pollen-ml/model-runtime";
import type { ModelConfig } from "../config/index.js";
import { servedConfig } from "../repository/served-config.js";
import type { ServerOptions } from "./options.js";
import { tritonStatistics } from "./statistics.js";

const EXTENSIONS = [
  "model_repository",
  "schedule_policy",
  "model_configuration",
  "binary_tensor_data",
  "parameters",
  "statistics",
];

/** Everything in the protocol but inference. Both servers send these replies as they stand. */
export class Control {
  readonly #registry: ModelRegistry;
  readonly #options: ServerOptions;

  constructor(registry: ModelRegistry, options: ServerOptions) {
    this.#registry = registry;
    this.#options = options;
  }

  serverReady(): boolean {
    return this.#registry.ready && this.#options.isReady?.() !== false;
  }

  serverMetadata(): object {
    const { version } = createRequire(import.meta.url)("../../package.json");
    return { name: "pollen", version, extensions: EXTENSIONS };
  }

  modelReady(name: string, version?: string): boolean {
    return this.#registry.find(name, version) !== undefined;
  }

  modelMetadata(name: string, version?: string): object {
    const { info } = this.#registry.get(name, version);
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

  modelConfig(name: string, version?: string): ModelConfig {
    return servedConfig(this.#registry.get(name, version));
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
    const [other] = Object.keys(others);
    if (other) throw new PollenError("UNSUPPORTED", `the load parameter '${other}' is not supported`);
    if (config !== undefined && typeof config !== "string") {
      throw invalidArgument("the load parameter 'config' must be a string of JSON");
    }
    await this.#registry.load(name, { config: config || undefined }).catch((error) => {
      // Triton reports every failed load as a bad request.
      throw invalidArgument(error.message, { cause: error });
    });
  }

  async unload(name: string): Promise<void> {
    this.#requireExplicitControl();
    await this.#registry.unload(name);
  }

  #requireExplicitControl(): void {
    if (this.#options.modelControl === "explicit") return;
    throw new PollenError("UNAVAILABLE", "loading and unloading need --model-control-mode explicit");
  }
}
