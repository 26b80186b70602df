import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import type { Model } from "./model.js";
import { handOver, retire, waitForStop } from "./retirement.js";

export interface LoadOptions {
  /** A configuration to use in place of the stored one, in the source's own format. */
  readonly config?: string;
  /** Files to use in place of the stored ones, by their paths in the model's folder. */
  readonly files?: Readonly<Record<string, Uint8Array>>;
  /** The registry stays ready while this loads, and if it fails. */
  readonly optional?: boolean;
  readonly signal?: AbortSignal;
}

/** Somewhere that models come from, such as a repository folder or one hub id. */
export interface ModelSource {
  names(): Promise<string[]>;
  /** Whether `names` has this one, where that is quicker to tell than to list them. */
  offers?(name: string): Promise<boolean>;
  /** Every version under a name, with any companions that load and unload together with it. */
  open(name: string, options: LoadOptions, registry: ModelRegistry): Promise<Model[]>;
  /** Given `files`, it also opens names that it does not list. */
  readonly takesFiles?: boolean;
  /** A guess at the memory that a model needs, before it is loaded. */
  sizeOf?(name: string): Promise<number>;
}

export interface IndexEntry {
  readonly name: string;
  readonly version?: string;
  /** Absent for a model that has never been loaded. */
  readonly state?: "READY" | "LOADING" | "UNAVAILABLE";
  readonly reason?: string;
}

interface Slot {
  models: readonly Model[];
  state: NonNullable<IndexEntry["state"]>;
  failure?: string;
  optional?: boolean;
  /** The names that it calls, and whether it is itself loaded only because another calls it. */
  needs?: readonly string[];
  implicit?: boolean;
  /** Loads and unloads of one name happen in the order they were asked for. */
  lastChange: Promise<unknown>;
  /** Its earlier models, which still have requests to finish. */
  draining?: Promise<unknown>;
}

/** The models of a node by name and version. Every front door looks them up here. */
export class ModelRegistry {
  /** Called after the set of ready models changes. */
  readonly listeners = new Set<() => void>();
  /** While set, `acquire` lets it search elsewhere for a name that is still without a model. Never rejects. */
  onMissing: ((name: string) => Promise<void> | undefined) | undefined;
  /** While set, `acquire` asks it for a name that has no model. */
  loader: { load(name: string, requestBytes?: number): Promise<void> } | undefined;
  readonly #sources: ModelSource[];
  readonly #slots = new Map<string, Slot>();
  #stopped = false;
  #remote: readonly Model[] = [];
  /** Newest version first. */
  #versionsByName = new Map<string, Model[]>();

  constructor(sources: readonly ModelSource[] = []) {
    this.#sources = [...sources];
  }

  /** False while a model that was asked for is still loading or has failed to. */
  get ready(): boolean {
    return [...this.#slots.values()].every(
      ({ models, state, failure, optional }) =>
        models.length > 0 || optional || (state !== "LOADING" && !failure),
    );
  }

  /** The newest version unless one is named. */
  find(name: string, version = ""): Model | undefined {
    const versions = this.#versionsByName.get(name);
    return version === "" ? versions?.[0] : versions?.find(({ info }) => info.version === version);
  }

  get(name: string, version = ""): Model {
    const model = this.find(name, version);
    if (model) return model;
    const slot = this.#slots.get(name);
    const versions = this.versions(name).map(({ info }) => info.version);
    if (versions.length === 0 && slot?.state === "LOADING") {
      throw new PollenError("UNAVAILABLE", `model '${name}' is still loading`);
    }
    let cause = "is not found";
    if (versions.length > 0) cause = `version ${version} is not found; it has [${versions}]`;
    else if (slot) cause = slot.failure ? `failed to load: ${slot.failure}` : "has been unloaded";
    throw new PollenError("NOT_FOUND", `Request for unknown model: '${name}' ${cause}`);
  }

  /** Like `get`, but where there is a `loader` it waits for the model to load, holding `requestBytes` meanwhile. */
  async acquire(name: string, version = "", requestBytes = 0): Promise<Model> {
    if (!this.#versionsByName.has(name)) await this.loader?.load(name, requestBytes);
    if (!this.#versionsByName.has(name)) await this.onMissing?.(name);
    return this.get(name, version);
  }

  versions(name: string): readonly Model[] {
    return this.#versionsByName.get(name) ?? [];
  }

  models(): Model[] {
    return [...this.#versionsByName.values()].flat();
  }

  /** The models that run on this node. */
  localModels(): Model[] {
    return [...this.#slots.values()].flatMap((slot) => slot.models);
  }

  /** Lists models that run elsewhere, under the names that no local model has. The caller stops them. */
  setRemoteModels(models: readonly Model[]): void {
    this.#remote = models;
    this.#reindex();
  }

  /** The names that the sources offer, loaded or not. */
  async availableNames(): Promise<string[]> {
    return [...new Set((await Promise.all(this.#sources.map((source) => source.names()))).flat())];
  }

  async sourcesOf(name: string): Promise<ModelSource[]> {
    const offers = await Promise.all(
      this.#sources.map(async (source) => source.offers?.(name) ?? (await source.names()).includes(name)),
    );
    return this.#sources.filter((_, index) => offers[index]);
  }

  async index(): Promise<IndexEntry[]> {
    const names = new Set([...(await this.availableNames()), ...this.#slots.keys()]);
    const entries = this.models().map(
      ({ info }): IndexEntry => ({ name: info.name, version: info.version, state: "READY" }),
    );
    for (const name of names) {
      if (this.#versionsByName.has(name)) continue;
      const slot = this.#slots.get(name);
      if (!slot) entries.push({ name });
      else if (slot.state === "LOADING" && slot.models.length === 0)
        entries.push({ name, state: slot.state });
      else if (slot.models.length === 0)
        entries.push({ name, state: slot.state, reason: slot.failure ?? "unloaded" });
    }
    return entries.sort((a, b) => a.name.localeCompare(b.name));
  }

  /** Serves models that the caller has built, in place of any others under the first one's name. */
  add(...models: [Model, ...Model[]]): Promise<void> {
    return this.#replace(models[0].info.name, async () => models);
  }

  /** Loads or reloads a name from its source. Until that succeeds, the old model goes on serving. */
  async load(name: string, options: LoadOptions = {}): Promise<void> {
    const sources = await this.sourcesOf(name);
    if (options.files && sources.length === 0)
      sources.push(...this.#sources.filter(({ takesFiles }) => takesFiles).slice(0, 1));
    if (this.#stopped) throw new PollenError("UNAVAILABLE", "the node is stopping");
    if (sources.length === 0) throw new PollenError("NOT_FOUND", `there is no model '${name}' to load`);
    const slot = Object.assign(this.#slotOf(name), { optional: options.optional, implicit: false });
    return this.#replace(name, async () => {
      if (sources.length > 1)
        throw new PollenError("ALREADY_EXISTS", `two models are named '${name}'; rename one`);
      const { needs } = slot;
      slot.needs = undefined;
      return sources[0].open(name, options, this).catch((error) => {
        slot.needs = needs;
        throw error;
      });
    });
  }

  /** For a source that is opening `name`: loads those of the models it calls that are offered and not loaded. */
  async loadNeeded(name: string, needs: readonly string[]): Promise<void> {
    const reached = new Set(needs);
    for (const other of reached) for (const next of this.#slots.get(other)?.needs ?? []) reached.add(next);
    if (reached.has(name)) throw invalidArgument(`'${name}' would call itself through [${needs}]`);
    this.#slotOf(name).needs = needs;
    for (const needed of needs) {
      if (this.#slots.get(needed)?.models.length || (await this.sourcesOf(needed)).length === 0) continue;
      await (this.loader?.load(needed) ?? this.load(needed));
      this.#slotOf(needed).implicit = true;
    }
  }

  /** Whether it is loaded only because `loadNeeded` asked for it. */
  isLoadedAsStep(name: string): boolean {
    const slot = this.#slots.get(name);
    return slot?.implicit === true && slot.models.length > 0;
  }

  /**
   * Resolves once the model's requests have ended and its memory is free. `withNeeded` also unloads the
   * models that were loaded only for it.
   */
  async unload(name: string, { withNeeded = false } = {}): Promise<void> {
    const slot = this.#slots.get(name);
    if (!slot) return;
    await this.#replace(name, async () => []);
    await slot.draining;
    for (const needed of (withNeeded && slot.needs) || []) {
      const isNeeded = [...this.#slots.values()].some(
        ({ models, needs }) => models.length > 0 && needs?.includes(needed),
      );
      if (this.isLoadedAsStep(needed) && !isNeeded) await this.unload(needed, { withNeeded });
    }
    if (slot.state !== "LOADING" && slot.models.length === 0) slot.needs = undefined;
  }

  /** Unloads everything. Past `timeoutMs` it stops waiting, and fails with the names of the busy models. */
  async stop({ timeoutMs = Infinity } = {}): Promise<void> {
    this.#stopped = true;
    const models = this.localModels();
    await waitForStop(
      Promise.all([...this.#slots.keys()].map((name) => this.unload(name))),
      models,
      timeoutMs,
    );
  }

  #slotOf(name: string): Slot {
    const slot = this.#slots.get(name) ?? { models: [], state: "LOADING", lastChange: Promise.resolve() };
    this.#slots.set(name, slot);
    return slot;
  }

  #replace(name: string, open: () => Promise<Model[]>): Promise<void> {
    const slot = this.#slotOf(name);
    const change = slot.lastChange.then(async () => {
      slot.state = "LOADING";
      let outgoing: readonly Model[] = [];
      try {
        const incoming = await open();
        outgoing = incoming;
        this.#requireFreeNames(slot, incoming);
        for (const model of incoming) handOver(slot.models, model);
        [outgoing, slot.models, slot.failure] = [slot.models, incoming, undefined];
        this.#reindex();
      } catch (error) {
        slot.failure = messageOf(error);
        throw error;
      } finally {
        slot.state = slot.models.length > 0 ? "READY" : "UNAVAILABLE";
        await retire(slot, outgoing);
      }
    });
    slot.lastChange = change.catch(() => {});
    return change;
  }

  #requireFreeNames(slot: Slot, incoming: readonly Model[]): void {
    const others = this.localModels().filter((model) => !slot.models.includes(model));
    for (const { info } of incoming) {
      if (others.some((model) => model.info.name === info.name)) {
        throw new PollenError("ALREADY_EXISTS", `two models are named '${info.name}'; rename one`);
      }
    }
  }

  #reindex(): void {
    const local = this.localModels();
    const taken = new Set(local.map(({ info }) => info.name));
    const models = [...local, ...this.#remote.filter(({ info }) => !taken.has(info.name))];
    models.sort((a, b) => Number(b.info.version) - Number(a.info.version));
    this.#versionsByName = new Map();
    for (const model of models)
      this.#versionsByName.set(model.info.name, [...this.versions(model.info.name), model]);
    for (const listener of this.listeners) listener();
  }
}
