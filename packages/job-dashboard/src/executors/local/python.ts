import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import type { PipEnvironment } from "../../api.js";
import { sendSignal } from "../../supervisor/process-tree.js";

const KEPT_OUTPUT_CHARACTERS = 4000;
const PIP_INSTALL = ["-m", "pip", "install", "--disable-pip-version-check", "--no-input"];

export interface PythonContext {
  readonly python: string;
  readonly env: NodeJS.ProcessEnv;
  readonly signal: AbortSignal;
}

/** Returns the end of what the program printed on stdout. */
async function run(step: string, args: string[], { python, env, signal }: PythonContext): Promise<string> {
  signal.throwIfAborted();
  const child = spawn(python, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      printed[name] = (printed[name] + text).slice(-KEPT_OUTPUT_CHARACTERS);
    });
  }
  const kill = () => child.pid && sendSignal(-child.pid, "SIGKILL");
  signal.addEventListener("abort", kill);
  const [code] = await once(child, "close").finally(() => signal.removeEventListener("abort", kill));
  signal.throwIfAborted();
  if (code === 0) return printed.stdout.trim();
  throw new PollenError(
    "FAILED_PRECONDITION",
    `${step} failed:\n${(printed.stderr || printed.stdout).trim()}`,
  );
}

export const pythonIn = (environment: string) => join(environment, "bin/python");

/** A virtual environment has pip, also where its base has none, as with uv. */
export async function createEnvironment(folder: string, base: PythonContext): Promise<PythonContext> {
  await run("creating the pip environment", ["-m", "venv", "--system-site-packages", folder], base);
  return { ...base, python: pythonIn(folder) };
}

/** As in Ray, the environment adds to the packages of the base interpreter. */
export async function buildPipEnvironment(
  folder: string,
  pip: PipEnvironment,
  base: PythonContext,
): Promise<void> {
  const own = await createEnvironment(folder, base);
  const sitePackages = ["-c", "import site; print(*site.getsitepackages(), sep='\\n')"];
  // The base may itself be a virtual environment, whose packages `venv` leaves out.
  const inherited = (await run("finding Python's packages", sitePackages, base)).split("\n");
  const [target] = (await run("finding Python's packages", sitePackages, own)).split("\n");
  const lines = inherited.map((path) => `import site; site.addsitedir(${JSON.stringify(path)})\n`);
  await writeFile(join(target, "zz-base-environment.pth"), lines.join(""));

  if (pip.pip_version) await run("installing pip", [...PIP_INSTALL, `pip${pip.pip_version}`], own);
  const requirements = join(folder, "requirements.txt");
  await writeFile(requirements, pip.packages.join("\n"));
  await run("pip install", [...PIP_INSTALL, "-r", requirements, ...(pip.pip_install_options ?? [])], own);
  if (pip.pip_check) await run("pip check", ["-m", "pip", "check", "--disable-pip-version-check"], own);
}

export async function installWheel(folder: string, wheel: string, context: PythonContext): Promise<void> {
  await run("installing a wheel of py_modules", [...PIP_INSTALL, "--target", folder, wheel], context);
}
