import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDirectory, repositoryRoot } from "./paths.js";

const PYTHON_VERSION = "3.11";

// Peers inherit this. ONNX Runtime and the hub client report usage to their makers unless told not to.
Object.assign(process.env, { ORT_DISABLE_TELEMETRY: "1", HF_HUB_DISABLE_TELEMETRY: "1", DO_NOT_TRACK: "1" });

function run(command: string, ...args: string[]): void {
  execFileSync(command, args, { stdio: ["ignore", "ignore", "inherit"] });
}

function installUv(): string {
  const home = join(cacheDirectory, "uv");
  const uv = join(home, "bin/uv");
  if (!existsSync(uv)) {
    run("python3", "-m", "venv", home);
    run(join(home, "bin/pip"), "install", "uv");
  }
  return uv;
}

/** The interpreter of the environment that `python/<name>.txt` describes, installed on first use. */
export function python(name: string): string {
  const requirementsPath = join(repositoryRoot, "interop/python", `${name}.txt`);
  const requirements = readFileSync(requirementsPath, "utf8");
  const home = join(cacheDirectory, "environments", name);
  const interpreter = join(home, "bin/python");
  const installed = join(home, "requirements.txt");
  if (existsSync(installed) && readFileSync(installed, "utf8") === requirements) return interpreter;

  const uv = installUv();
  run(uv, "venv", "--quiet", "--clear", "--python", PYTHON_VERSION, home);
  run(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", interpreter, "-r", requirementsPath);
  writeFileSync(installed, requirements);
  return interpreter;
}
