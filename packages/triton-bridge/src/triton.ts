import { once } from "node:events";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { letHeapGrow, type Model, ModelRegistry, ResponseStore } from "@pollen-ml/model-runtime";
import { assembleModel } from "./assembly/assemble.js";
import { functionContext, functionEngine } from "./assembly/function-engine.js";
import { publicSignature } from "./assembly/signature.js";
import { createConfig } from "./config/index.js";
import { configOf } from "./functions/describe.js";
import { LocalInstance } from "./functions/instance.js";
import type { BoundSpec, FunctionModel, InferFunc } from "./functions/types.js";
import { ModelRepository } from "./repository/repository.js";
import type { ServerOptions } from "./server/options.js";
import type { TritonServer } from "./server/server.js";

export interface TritonOptions extends ServerOptions {
  /** A repository to serve too. Its ensembles may have bound functions as steps. */
  readonly modelRepository?: string;
  /** For all the models with `responseCache`. 64 MiB by default. */
  readonly responseCacheBytes?: number;
}

export interface Binding<Ins extends readonly BoundSpec[], Outs extends readonly BoundSpec[]>
  extends FunctionModel<Ins, Outs> {
  readonly modelName: string;
  /** 1 by default. */
  readonly modelVersion?: number;
}

/** Serves JavaScript functions to Triton clients, as PyTriton's class of this name serves Python ones. */
export class Triton {
  /** For calling the models in this process, or adding others. */
  readonly registry: ModelRegistry;
  readonly #options: TritonOptions;
  readonly #responses: ResponseStore;
  readonly #repository: ModelRepository | undefined;
  /** What opens each version, by model name. */
  readonly #bound = new Map<string, Map<number, () => Promise<Model>>>();
  readonly #unloaded = new Set<string>();
  readonly #stopping = new AbortController();
  #server: Promise<TritonServer> | undefined;
  #stopped: Promise<void> | undefined;

  constructor(options: TritonOptions = {}) {
    const { modelRepository, device, responseCacheBytes } = options;
    this.#options = options;
    this.#responses = new ResponseStore(responseCacheBytes);
    if (modelRepository)
      this.#repository = new ModelRepository(modelRepository, { device, responses: this.#responses });
    const functions = {
      names: async () => [...this.#bound.keys()],
      open: (name: string) => this.#open(name),
    };
    this.registry = new ModelRegistry(this.#repository ? [functions, this.#repository] : [functions]);
  }

  /** The model is served from the next `run` or `serve`. */
  bind<const Ins extends readonly BoundSpec[], const Outs extends readonly BoundSpec[]>(
    binding: Binding<Ins, Outs>,
  ): this {
    const { modelName, modelVersion = 1, strict = true } = binding;
    const funcs = [binding.inferFunc].flat() as unknown as InferFunc[];
    if (!/^\w[\w.-]*$/.test(modelName ?? "")) {
      throw invalidArgument(`modelName must be letters, digits, '_', '.' and '-', got '${modelName}'`);
    }
    if (!Number.isSafeInteger(modelVersion) || modelVersion < 1) {
      throw invalidArgument(`modelVersion must be a whole number from 1, got ${modelVersion}`);
    }
    if (funcs.length === 0 || funcs.some((func) => typeof func !== "function")) {
      throw invalidArgument("inferFunc must be a function, or a list of one or more");
    }
    const versions = this.#bound.get(modelName) ?? new Map();
    if (versions.has(modelVersion)) {
      throw new PollenError(
        "ALREADY_EXISTS",
        `version ${modelVersion} of model '${modelName}' is already bound`,
      );
    }
    const config = createConfig({
      ...configOf(modelName, binding, funcs.length),
      version_policy: { all: {} },
    });
    publicSignature(config);

    versions.set(modelVersion, () => {
      const version = String(modelVersion);
      const context = functionContext(config, version, this.#options.device ?? "cpu");
      const instances = funcs.map((func) => new LocalInstance(func, context, strict));
      return assembleModel(config, functionEngine(config, version, instances), {
        responses: this.#responses,
      });
    });
    this.#bound.set(modelName, versions);
    this.#unloaded.add(modelName);
    return this;
  }

  /** Loads what has been bound and starts listening. Call it again after binding more. */
  async run(): Promise<TritonServer["addresses"]> {
    for (const name of this.#unloaded) {
      await this.registry.load(name);
      this.#unloaded.delete(name);
    }
    if (this.#stopped) throw new PollenError("UNAVAILABLE", "this Triton has been stopped");
    this.#server ??= this.#listen();
    return (await this.#server).addresses;
  }

  /** Runs until `stop`, SIGINT or SIGTERM, and lets the requests in flight end. */
  async serve(): Promise<void> {
    letHeapGrow();
    const { signal } = this.#stopping;
    const interrupt = () => this.#stopping.abort();
    process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
    try {
      await this.run();
      if (!signal.aborted) await once(signal, "abort");
    } finally {
      process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
      await this.stop();
    }
  }

  /**
   * Gives the requests in flight `timeoutMs` to end, and then the models as long to stop. It fails with
   * the names of those that do not.
   */
  stop({ timeoutMs = 30_000 } = {}): Promise<void> {
    this.#stopping.abort();
    this.#stopped ??= Promise.resolve(this.#server?.catch(() => undefined))
      .then((server) => server?.stop({ timeoutMs }))
      .then(() => this.registry.stop({ timeoutMs }));
    return this.#stopped;
  }

  async #open(name: string): Promise<Model[]> {
    const models: Model[] = [];
    for (const open of this.#bound.get(name)?.values() ?? []) models.push(await open());
    return models;
  }

  async #listen(): Promise<TritonServer> {
    try {
      for (const name of (await this.#repository?.names()) ?? []) {
        if (!this.registry.isLoadedAsStep(name)) await this.registry.load(name);
      }
      // A program that only imports the client does not pay for the servers.
      const { startServer } = await import("./server/server.js");
      return await startServer(this.registry, this.#options);
    } catch (error) {
      await this.registry.stop();
      throw error;
    }
  }
}
