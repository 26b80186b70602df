import { equal } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BaseModel, type InferRequest, ModelRegistry } from "@pollen-ml/model-runtime";
import { fromNpy, fromValues, toNpy, toValues } from "@pollen-ml/tensor-serialization";
import { type Backend, ModelRepository } from "@pollen-ml/triton-bridge/repository";
import { startServer, type TritonServer } from "@pollen-ml/triton-bridge/server";
import { pollenCommand } from "../../../support/paths.js";
import { startPollen } from "../../../support/pollen.js";
import { EXAMPLE_MODELS, scratchFolder } from "../../triton/models.js";
import { post, vectors, writeModel } from "../../triton/module-models.js";
import { type Prepare, sweepTable } from "../sweep.js";

/** A model that costs nothing to load, which leaves the repository's own work. */
class Mirror extends BaseModel {
  protected async execute({ inputs }: InferRequest) {
    return { outputs: inputs };
  }
}
const mirror: Backend = async ({ name, version, inputs = [] }) =>
  new Mirror({ name, version, platform: "mirror", inputs, outputs: inputs, maxBatchSize: 0 });

function writeRepository(size: number): string {
  const folder = scratchFolder();
  const config = { backend: "mirror", input: vectors("INT16", "x"), output: vectors("INT16", "x") };
  for (let index = 0; index < size; index++) writeModel(folder, `tenant-${index}`, config);
  return folder;
}

async function loadAll(folder: string): Promise<ModelRegistry> {
  const registry = new ModelRegistry([new ModelRepository(folder, { backends: { mirror } })]);
  for (const name of await registry.availableNames()) await registry.load(name);
  return registry;
}

async function sweepModels(): Promise<void> {
  const table = sweepTable("A repository of many models");
  const row = { unit: "models", sizes: [3, 30] } as const;
  const registries = new Map<number, ModelRegistry>();
  const load: Prepare = (size) => {
    const folder = writeRepository(size);
    return async () =>
      equal(
        registries
          .set(size, await loadAll(folder))
          .get(size)
          ?.models().length,
        size,
      );
  };
  await table({ ...row, feature: "Loading all", via: "library", prepare: load, pid: process.pid });

  const servers: TritonServer[] = [];
  const questions: Record<string, (addresses: TritonServer["addresses"]) => Promise<Response>> = {
    "The index": ({ http }) => post(http, "repository/index", {}),
    Statistics: ({ http }) => fetch(`http://${http}/v2/models/stats`),
    Metrics: ({ metrics }) => fetch(`http://${metrics}/metrics`),
  };
  for (const [feature, ask] of Object.entries(questions)) {
    const prepare: Prepare = async (size) => {
      const server = await startServer(registries.get(size) as ModelRegistry, {
        httpPort: 0,
        grpcPort: 0,
        metricsPort: 0,
      });
      servers.push(server);
      return async () =>
        equal(new Set((await (await ask(server.addresses)).text()).match(/tenant-\d+/g)).size, size);
    };
    await table({ ...row, feature, via: "HTTP", prepare });
  }
  await Promise.all(servers.map((server) => server.stop()));
}

async function sweepCommand(): Promise<void> {
  const table = sweepTable("pollen infer");
  const pollen = await startPollen([EXAMPLE_MODELS]);
  const folder = scratchFolder();
  const infer = (...args: string[]) =>
    execFileSync(pollenCommand, ["infer", "add_sub", ...args, "--data-dir", pollen.dataDir], {
      cwd: folder,
      maxBuffer: 2 ** 28,
    });
  const values = (size: number) => Array.from({ length: size }, (_, index) => index / 4);
  const npy =
    (dtype: "FP32" | "FP64"): Prepare =>
    (size) => {
      writeFileSync(join(folder, "x.npy"), toNpy(fromValues(dtype, [size], values(size))));
      return () => {
        infer("x.npy", "x.npy", "--out-dir", "out");
        equal(toValues(fromNpy(readFileSync(join(folder, "out/add.npy")))).at(-1), (size - 1) / 2);
      };
    };
  const json =
    (request: (data: number[]) => object, ...flags: string[]): Prepare =>
    (size) => {
      writeFileSync(join(folder, "x.json"), JSON.stringify(request(values(size))));
      return () => equal(infer("x.json", ...flags).includes(`,${(size - 1) / 2}]`), true);
    };
  const kserve = (data: number[]) => ({
    inputs: ["a", "b"].map((name) => ({ name, shape: [1, data.length], data })),
  });
  const formats = {
    ".npy in and out": npy("FP32"),
    ".npy of float64, converted": npy("FP64"),
    "Nested JSON in and out": json((data) => ({ a: data, b: data })),
    "KServe JSON in and out": json(kserve, "--json"),
  };
  const beside = { name: "two values", prepare: () => () => infer("[1]", "[2]") };
  for (const [feature, prepare] of Object.entries(formats))
    await table({ feature, via: "CLI", unit: "values", sizes: [10, 100_000], prepare, beside });
  await pollen.stop();
}

export async function run(): Promise<void> {
  await sweepModels();
  await sweepCommand();
}
