import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { invalidArgument, PollenError, toPollenError } from "@pollen-ml/core";
import { type ComputePool, type Device, type Model, openOnnxRunner } from "@pollen-ml/model-runtime";
import { adaptRunner } from "../assembly/adapt-runner.js";
import type { Engine } from "../assembly/assemble.js";
import { functionContext, functionEngine } from "../assembly/function-engine.js";
import { joinsRagged, raggedSignature, withRaggedBatches } from "../assembly/ragged.js";
import { isComplete } from "../assembly/scheduling.js";
import { runnerSignature, type Signature } from "../assembly/signature.js";
import { createConfig, type ModelConfig, type ModelConfigInit, type ParsedConfig } from "../config/index.js";
import { mapValues } from "../config/map-values.js";
import { configOf, FUNCTION_BACKEND } from "../functions/describe.js";
import { ModuleInstance } from "../functions/module-instance.js";

/** One version of a model, about to be opened. */
export interface Site {
  readonly parsed: ParsedConfig;
  readonly version: string;
  /** The version's folder. */
  readonly folder: string;
  readonly device: Device;
  readonly pool: ComputePool;
}

/** An engine, and the config as its files complete it. */
export type Opened = readonly [Engine, ModelConfig];

/** What a `Backend` is told. The signature is what the config declares, and may be empty. */
export interface BackendContext extends Partial<Signature> {
  readonly name: string;
  readonly version: string;
  readonly folder: string;
  readonly device: Device;
  readonly parameters: Readonly<Record<string, string>>;
}

/** Opens the models whose config names it as their `backend`. */
export type Backend = (context: BackendContext) => Promise<Model>;

const MAX_INSTANCES = 256;
const MAX_BACKEND_CALLS = 64;

/** Undefined where the config leaves it to the server. A GPU group has its count on each of its GPUs. */
function instanceCount({ instance_group }: ModelConfig): number | undefined {
  const count = instance_group.reduce(
    (sum, { count, gpus }) => sum + (count || Math.sign(gpus.length)) * (gpus.length || 1),
    0,
  );
  if (count < 0 || count > MAX_INSTANCES)
    throw invalidArgument(`a model may have up to ${MAX_INSTANCES} instances, got ${count}`);
  return count || undefined;
}

/** What it leaves undefined is read from the model's files. */
function declaredSignature({ config, fields }: ParsedConfig): Partial<Signature> {
  const signature = runnerSignature(config);
  const isStated =
    fields.has("max_batch_size") ||
    config.input.length + config.output.length > 0 ||
    config.sequence_batching;
  return isStated ? signature : { ...signature, maxBatchSize: undefined };
}

export async function openOnnx(path: string, { parsed, version, device, pool }: Site): Promise<Opened> {
  const { config } = parsed;
  if (config.model_transaction_policy?.decoupled) throw invalidArgument("an ONNX model cannot be decoupled");
  const threads = config.parameters.intra_op_thread_count?.string_value ?? "0";
  if (!/^\d{1,3}$/.test(threads))
    throw invalidArgument(`intra_op_thread_count must be from 0 to 999, got '${threads}'`);
  const instances = instanceCount(config);
  const isRagged = joinsRagged(config);
  const engine = await openOnnxRunner(path, {
    name: config.name,
    version,
    pool,
    device,
    gpus: config.instance_group.flatMap(({ gpus, count }) =>
      Array<number[]>(count || 1)
        .fill(gpus)
        .flat(),
    ),
    instances,
    threads: Number(threads) || undefined,
    ...(isRagged ? raggedSignature(config, runnerSignature(config)) : declaredSignature(parsed)),
  });
  try {
    requireWiring(config, engine);
    const runner = isRagged ? withRaggedBatches(engine.runner, config) : engine.runner;
    const addsBatching = !isComplete(config) && engine.info.maxBatchSize > 0 && !config.sequence_batching;
    return [{ ...engine, runner }, addsBatching ? createConfig({ dynamic_batching: {}, ...config }) : config];
  } catch (error) {
    await engine.runner.stop();
    throw error;
  }
}

/** ONNX Runtime would pass over an input that the graph lacks, and the state would never arrive. */
function requireWiring({ sequence_batching, batch_input }: ModelConfig, { info }: Engine): void {
  const { control_input = [], state = [] } = sequence_batching ?? {};
  const has = (tensors: Signature["inputs"]) => (name: string) =>
    tensors.some((tensor) => tensor.name === name);
  const inputs = [
    ...control_input.map(({ name }) => name),
    ...state.map(({ input_name }) => input_name),
    ...batch_input.flatMap(({ target_name }) => target_name),
  ];
  const missing =
    inputs.find((name) => !has(info.inputs)(name)) ??
    state.find(({ output_name }) => !has(info.outputs)(output_name))?.output_name;
  if (missing !== undefined)
    throw invalidArgument(`the config names '${missing}', which the model file does not have`);
}

export async function openModule(
  path: string,
  { parsed, version, device, pool, folder }: Site,
): Promise<Opened> {
  if (parsed.config.batch_input.length + parsed.config.batch_output.length > 0) {
    throw new PollenError(
      "UNSUPPORTED",
      "batch_input and batch_output are for ONNX models; a function sees each request",
    );
  }
  const instances = Array.from({ length: instanceCount(parsed.config) ?? 1 }, () => new ModuleInstance(path));
  try {
    const residentBefore = process.memoryUsage.rss();
    const [description] = await allSettled(instances.map((instance) => instance.import()));
    const config = completeConfig(parsed, description?.inputs && configOf(parsed.config.name, description));
    await allSettled(
      instances.map((instance) => instance.start(functionContext(config, version, device, folder))),
    );

    const fingerprint = await moduleFingerprint(path, config);
    const engine = { ...functionEngine(config, version, instances), fingerprint };
    const bytes = Math.max(0, process.memoryUsage.rss() - residentBefore);
    pool.freeBytes -= bytes;
    async function stop(): Promise<void> {
      await engine.runner.stop();
      pool.freeBytes += bytes;
    }
    return [{ ...engine, runner: adaptRunner(engine.runner, { stop }) }, config];
  } catch (error) {
    await Promise.all(instances.map((instance) => instance.close()));
    throw error;
  }
}

/** A module may import or read anything, so its copies are replicas only where `replica_key` vouches for that. */
async function moduleFingerprint(path: string, { parameters }: ModelConfig): Promise<Engine["fingerprint"]> {
  if (!parameters.replica_key) return undefined;
  const digest = createHash("sha256")
    .update(JSON.stringify(parameters))
    .update(await readFile(path))
    .digest("hex");
  return async () => digest;
}

/** No worker may still be starting when the others are closed. */
async function allSettled<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

/** What `config.pbtxt` sets wins over what the module exports. */
function completeConfig(
  { config, fields }: ParsedConfig,
  exported: ModelConfigInit | undefined,
): ModelConfig {
  const stated = new Set([...fields].map((field) => field.split(".")[0]));
  const { dynamic_batching, ...unscheduled } = exported ?? {};
  const complete = createConfig({
    ...(config.sequence_batching ? unscheduled : exported),
    ...Object.fromEntries(Object.entries(config).filter(([key]) => stated.has(key))),
    name: config.name,
    backend: FUNCTION_BACKEND,
  });
  if (isComplete(complete)) return complete;
  throw invalidArgument(
    "the inputs and outputs must be given in config.pbtxt or by the module's default export",
  );
}

export async function openWithBackend(
  backend: Backend,
  { parsed, version, device, folder }: Site,
): Promise<Opened> {
  const { config } = parsed;
  if (config.model_transaction_policy?.decoupled || joinsRagged(config)) {
    throw new PollenError("UNSUPPORTED", `the backend '${config.backend}' is neither decoupled nor ragged`);
  }
  const parameters = mapValues(config.parameters, ({ string_value }) => string_value);
  const model = await backend({
    name: config.name,
    version,
    folder,
    device,
    parameters,
    ...declaredSignature(parsed),
  });
  const runner: Engine["runner"] = {
    get freeSlots() {
      return MAX_BACKEND_CALLS - model.statistics.inFlight;
    },
    run: (requests) => Promise.all(requests.map((request) => model.infer(request).catch(toPollenError))),
    stop: () => model.stop(),
  };
  const digest = await model.fingerprint?.().catch(() => undefined);
  return [{ info: model.info, runner, fingerprint: digest ? async () => digest : undefined }, config];
}
