import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { invalidArgument, PollenError, toPollenError } from "@pollen-ml/core";
import {
  ComputePool,
  type Device,
  type LoadOptions,
  type Model,
  ModelRegistry,
  type ModelSource,
  ResponseStore,
} from "@pollen-ml/model-runtime";
import { assembleModel, declare } from "../assembly/assemble.js";
import { deviceOf } from "../assembly/served-config.js";
import { type ParsedConfig, parseConfigJson, parseConfigText } from "../config/index.js";
import { FUNCTION_BACKEND } from "../functions/describe.js";
import { type Backend, openModule, openOnnx, openWithBackend, type Site } from "./engines.js";
import { openEnsemble } from "./ensemble.js";
import {
  CONFIG_FILE,
  filesIn,
  isModelFolder,
  modelNames,
  moduleFile,
  onnxFile,
  versionsToServe,
} from "./layout.js";
import { type Kind, unhonouredFields } from "./support.js";
import { openUploaded } from "./uploads.js";

export interface RepositoryOptions {
  readonly pool?: ComputePool;
  /** For models whose config names no kind of instance. */
  readonly device?: Device;
  /** Further backends, by the name that a config gives them. */
  readonly backends?: Readonly<Record<string, Backend>>;
  /** Where models with `response_cache` keep their responses. One of 64 MiB by default. */
  readonly responses?: ResponseStore;
  /** An ensemble loads although a step is missing, for which it then waits. For steps that peers serve. */
  readonly awaitSteps?: boolean;
  /** Told of config fields that have no effect. `process.emitWarning` by default. */
  readonly onWarning?: (message: string) => void;
}

/** A Triton model repository, `<name>/config.pbtxt` and `<name>/<version>/model.onnx`, or one model's folder. */
export class ModelRepository implements ModelSource {
  readonly takesFiles = true;
  readonly #path: string;
  readonly #options: RepositoryOptions;
  readonly #responses: ResponseStore;
  readonly #warn: (message: string) => void;

  constructor(path: string, options: RepositoryOptions = {}) {
    this.#path = resolve(path);
    this.#options = options;
    this.#responses = options.responses ?? new ResponseStore();
    this.#warn = options.onWarning ?? process.emitWarning;
  }

  async names(): Promise<string[]> {
    return (await isModelFolder(this.#path)) ? [basename(this.#path)] : modelNames(this.#path);
  }

  async offers(name: string): Promise<boolean> {
    if (await isModelFolder(this.#path)) return name === basename(this.#path);
    return (await modelNames(this.#path, (each) => each === name)).length > 0;
  }

  /** For each model, a text that changes whenever one of its files does. */
  async stamps(): Promise<Map<string, string>> {
    const stamps = new Map<string, string>();
    const parent = await this.#parent();
    for (const name of await this.names())
      stamps.set(name, JSON.stringify(await filesIn(join(parent, name))));
    return stamps;
  }

  /** The size of its newest version's files. */
  async sizeOf(name: string): Promise<number> {
    const folder = await this.#folderOf(name);
    const [newest] = await versionsToServe(folder).catch(() => []);
    return (await filesIn(join(folder, String(newest)))).reduce((sum, { size }) => sum + size, 0);
  }

  async open(name: string, options: LoadOptions = {}, registry = new ModelRegistry()): Promise<Model[]> {
    const { files } = options;
    const open = (folder: string) => this.#openFolder(name, folder, options, registry);
    const opening = files ? openUploaded(files, registry, open) : open(await this.#folderOf(name));
    return opening.catch((error) => {
      const { code, message } = toPollenError(error);
      throw new PollenError(code, `failed to load '${name}': ${message}`, { cause: error });
    });
  }

  async #parent(): Promise<string> {
    return (await isModelFolder(this.#path)) ? dirname(this.#path) : this.#path;
  }

  /** Only a listed name becomes a path. */
  async #folderOf(name: string): Promise<string> {
    if (await this.offers(name)) return join(await this.#parent(), name);
    throw new PollenError("NOT_FOUND", `there is no model '${name}' to load`);
  }

  async #openFolder(
    name: string,
    folder: string,
    options: LoadOptions,
    registry: ModelRegistry,
  ): Promise<Model[]> {
    const parsed = await readConfig(folder, name, options.config);
    const { config } = parsed;
    const isEnsemble = config.platform === "ensemble" || config.ensemble_scheduling !== undefined;
    const versions = await versionsToServe(folder, config.version_policy, { mayBeEmpty: isEnsemble });
    const models: Model[] = [];
    try {
      for (const version of versions.map(String)) {
        options.signal?.throwIfAborted();
        const site: Site = {
          parsed,
          version,
          folder: join(folder, version),
          device: deviceOf(config.instance_group) ?? this.#options.device ?? "cpu",
          pool: this.#options.pool ?? ComputePool.shared,
        };
        const kind = isEnsemble ? "ensemble" : this.#kindOf(site);
        if (kind === "module" && options.files) {
          throw new PollenError("PERMISSION_DENIED", "a caller's files may hold an ONNX model, but not code");
        }
        const ignored = unhonouredFields(parsed, kind, site.device);
        if (ignored.length > 0 && models.length === 0)
          this.#warn(`model '${name}': these config fields have no effect: ${ignored.join(", ")}`);
        models.push(await this.#openVersion(kind, site, registry));
      }
      return models;
    } catch (error) {
      await Promise.all(models.map((model) => model.stop()));
      throw error;
    }
  }

  #kindOf({ parsed: { config }, folder }: Site): Kind {
    const engine = config.backend || config.platform;
    if (Object.hasOwn(this.#options.backends ?? {}, engine)) return "other";
    // A Python model's config needs no change once a module lies beside it.
    const hasModule =
      ["", "python"].includes(engine) && existsSync(moduleFile(folder, config.default_model_filename));
    if (hasModule || engine === FUNCTION_BACKEND) return "module";
    const foreign = [config.backend, config.platform].find((each) => each && !each.startsWith("onnxruntime"));
    if (!foreign) return "onnx";
    const remedy =
      foreign === "python" ? "put the same function in a model.js beside it" : "export the model to ONNX";
    throw new PollenError("UNSUPPORTED", `the backend '${foreign}' is not supported; ${remedy}`);
  }

  async #openVersion(kind: Kind, site: Site, registry: ModelRegistry): Promise<Model> {
    const { config } = site.parsed;
    const surroundings = { folder: dirname(site.folder), responses: this.#responses };
    if (kind === "ensemble") {
      const ensemble = await openEnsemble(config, site.version, registry, (step) => {
        if (!this.#options.awaitSteps) throw invalidArgument(`its step ${step} is not available`);
        this.#warn(
          `ensemble '${config.name}' is not ready until its step ${step} is served, here or by a peer`,
        );
      });
      return declare(ensemble, config, surroundings).catch((error) =>
        ensemble.stop().then(() => Promise.reject(error)),
      );
    }
    const filename = config.default_model_filename;
    const open = {
      onnx: async () => openOnnx(await onnxFile(site.folder, filename), site),
      module: () => openModule(moduleFile(site.folder, filename), site),
      other: () =>
        openWithBackend(this.#options.backends?.[config.backend || config.platform] as Backend, site),
    };
    const [engine, completed] = await open[kind]();
    return assembleModel(completed, engine, surroundings);
  }
}

async function readConfig(folder: string, name: string, override: string | undefined): Promise<ParsedConfig> {
  const path = join(folder, CONFIG_FILE);
  const { config, fields } =
    override === undefined
      ? parseConfigText(existsSync(path) ? await readFile(path) : "", path)
      : parseConfigJson(override);
  if (config.name && config.name !== name) {
    throw invalidArgument(`the config is named '${config.name}', but its folder is '${name}'`);
  }
  return { config: { ...config, name }, fields };
}
