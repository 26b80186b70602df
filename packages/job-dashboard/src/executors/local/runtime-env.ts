import { delimiter, join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import type { PipEnvironment, RuntimeEnv } from "../../api.js";
import { unpackArchive } from "../../packages/archives.js";
import type { PackageStore } from "../../packages/package-store.js";
import type { Attempt } from "../executor.js";
import type { BuildCache } from "./build-cache.js";
import { buildPipEnvironment, createEnvironment, installWheel, pythonIn } from "./python.js";
import { jobVariables } from "./variables.js";
import { createWorkFolder } from "./work-folder.js";

/** `excludes` is the client's business, and the SDK adds `_ray_commit` to every `pip`. */
const KEYS = ["working_dir", "py_modules", "env_vars", "pip", "config", "excludes", "_ray_commit"];
const PIP_KEYS = ["packages", "pip_check", "pip_version", "pip_install_options"];
const WORKING_DIR_VARIABLE = "RAY_RUNTIME_ENV_CREATE_WORKING_DIR";

export interface SetupTools {
  readonly packages: PackageStore;
  readonly cache: BuildCache;
  readonly python: string;
}

function pipOf({ pip = [] }: RuntimeEnv): PipEnvironment {
  return Array.isArray(pip) ? { packages: pip } : pip;
}

function checkKeys(runtimeEnv: RuntimeEnv): void {
  const unknown = [
    ...Object.keys(runtimeEnv).filter((key) => !KEYS.includes(key)),
    ...Object.keys(pipOf(runtimeEnv))
      .filter((key) => !PIP_KEYS.includes(key))
      .map((key) => `pip.${key}`),
  ];
  if (unknown.length === 0) return;
  throw new PollenError(
    "UNSUPPORTED",
    `'${unknown.join("', '")}' cannot be honoured by local processes, which take working_dir, py_modules, env_vars and pip`,
  );
}

/** Builds what the job's `runtime_env` asks for, or finds it built. */
export async function setUp(
  attempt: Attempt,
  { packages, cache, python }: SetupTools,
  signal: AbortSignal,
): Promise<{ cwd: string; env: NodeJS.ProcessEnv }> {
  const { runtimeEnv } = attempt.job.spec;
  checkKeys(runtimeEnv);
  const env = jobVariables(attempt);
  const folderOf = async (uri: string, key: string) => {
    const { path, version } = await packages.open(uri, key);
    return cache.get([uri, version], signal, async (folder, signal) => {
      if (!uri.endsWith(".whl")) return unpackArchive(path, folder, signal);
      const installer = await cache.get([python], signal, (home, signal) =>
        createEnvironment(home, { python, env, signal }),
      );
      await installWheel(folder, path, { python: pythonIn(installer), env, signal });
    });
  };

  const { working_dir: project } = runtimeEnv;
  const work =
    project &&
    (await createWorkFolder(attempt.folder, (await packages.open(project, "working_dir")).path, signal));
  const modules = [];
  for (const uri of runtimeEnv.py_modules ?? []) modules.push(await folderOf(uri, "py_modules"));

  const pip = pipOf(runtimeEnv);
  if (pip.packages.length > 0) {
    // Jobs share an environment, so pip reads their files from a copy that none of them changes.
    const readsProject = project && pip.packages.some((line) => line.includes(WORKING_DIR_VARIABLE));
    const unpacked = readsProject ? await folderOf(project, "working_dir") : undefined;
    const pipEnv: NodeJS.ProcessEnv = { ...env, [WORKING_DIR_VARIABLE]: unpacked };
    // pip fills in `${NAME}` and reads `PIP_*`, so their values are part of what is installed.
    const references = Array.from(pip.packages.join().matchAll(/\$\{(\w+)\}/g), ([, name]) => pipEnv[name]);
    const settings = Object.entries(env).filter(([name]) => name.startsWith("PIP_"));
    const home = await cache.get([python, pip, references, settings.sort()], signal, (folder, signal) =>
      buildPipEnvironment(folder, pip, { python, env: pipEnv, signal }),
    );
    env.VIRTUAL_ENV = home;
    env.PATH = [join(home, "bin"), env.PATH].filter(Boolean).join(delimiter);
  }
  const pythonPath = [...modules, work, env.PYTHONPATH].filter(Boolean).join(delimiter);
  if (pythonPath) env.PYTHONPATH = pythonPath;
  return { cwd: work || process.cwd(), env };
}
