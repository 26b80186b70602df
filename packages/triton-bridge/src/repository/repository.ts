import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { invalidArgument, PollenError, toPollenError } from "@pollen-ml/core";
import {
  type ComputePool,
  type Device,
  type LoadOptions,
  loadOnnxModel,
  type Model,
  type ModelSource,
} from "@pollen-ml/model-runtime";
import { type ParsedConfig, parseConfigJson, parseConfigText } from "../config/index.js";
import { CONFIG_FILE, isModelFolder, modelNames, onnxFile, versionsToServe } from "./layout.js";
import { isComplete, modelOptions } from "./model-options.js";
import { declaredConfigs } from "./served-config.js";
import { unhonouredFields } from "./support.js";

export interface RepositoryOptions {
  readonly pool?: ComputePool;
  /** For models whose config names no kind of instance. */
  readonly device?: Device;
  /** Told of config fields that have no effect. `process.emitWarning` by default. */
  readonly onWarning?: (message: string) => void;
}

/** A Triton model repository, `<name>/config.pbtxt` and `<name>/<version>/model.onnx`, or one model's folder. */
export class ModelRepository implements ModelSource {
  readonly #path: string;
  readonly #options: RepositoryOptions;

  constructor(path: string, options: RepositoryOptions = {}) {
    this.#path = resolve(path);
    this.#options = options;
  }

  async names(): Promise<string[]> {
    return (await isModelFolder(this.#path)) ? [basename(this.#path)] : modelNames(this.#path);
  }

  async open(name: string, options: LoadOptions = {}): Promise<Model[]> {
    // Only a listed name becomes a path.
    if (!(await this.names()).includes(name))
      throw new PollenError("NOT_FOUND", `there is no model '${name}' to load`);
    const folder = join((await isModelFolder(this.#path)) ? dirname(this.#path) : this.#path, name);
    const models: Model[] = [];
    try {
      const parsed = await this.#readConfig(folder, name, options.config);
      for (const version of await versionsToServe(folder, parsed.config.version_policy)) {
        options.signal?.throwIfAborted();
        models.push(await this.#openVersion(folder, String(version), parsed));
      }
      return models;
    } catch (error) {
      await Promise.all(models.map((model) => model.stop()));
      const { code, message } = toPollenError(error);
      throw new PollenError(code, `failed to load '${name}': ${message}`, { cause: error });
    }
  }

  async #readConfig(folder: string, name: string, override: string | undefined): Promise<ParsedConfig> {
    const path = join(folder, CONFIG_FILE);
    const parsed =
      override === undefined
        ? parseConfigText(existsSync(path) ? await readFile(path) : "", path)
        : parseConfigJson(override);
    if (parsed.config.name && parsed.config.name !== name) {
      throw invalidArgument(`the config is named '${parsed.config.name}', but its folder is '${name}'`);
    }
    const ignored = unhonouredFields(parsed);
    const warn = this.#options.onWarning ?? process.emitWarning;
    if (ignored.length > 0)
      warn(`model '${name}': these config fields have no effect: ${ignored.join(", ")}`);
    return parsed;
  }

  async #openVersion(folder: string, version: string, parsed: ParsedConfig): Promise<Model> {
    const { config } = parsed;
    const { pool, device } = this.#options;
    const path = await onnxFile(join(folder, version), config.default_model_filename);
    const model = await loadOnnxModel(path, {
      name: basename(folder),
      version,
      pool,
      device,
      ...modelOptions(parsed),
    });
    const addsBatching = !isComplete(config) && model.info.maxBatchSize > 0 && !config.dynamic_batching;
    declaredConfigs.set(model, addsBatching ? { ...config, dynamic_batching: {} } : config);
    return model;
  }
}
