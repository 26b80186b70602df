import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { repositoryRoot } from "../support/paths.js";

export interface Tarball {
  readonly name: string;
  readonly path: string;
}

// What npm set for the script that runs these tests would leak this checkout into the installs.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_/i.test(name) || /^npm_config_(nodedir|cafile|registry)$/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  ONNXRUNTIME_NODE_INSTALL: "skip",
  // Where SQLite has to be compiled, this takes a fifth of the time.
  CFLAGS: "-O0",
  CXXFLAGS: "-O0",
};

/** Resolves with the standard output. A failure shows both streams. */
export async function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(command, args, { cwd, env, maxBuffer: 2 ** 26, timeout: 600_000 }))
      .stdout;
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`${message}\n${stdout}`);
  }
}

export function repositoryTool(name: string): string {
  return join(repositoryRoot, "node_modules/.bin", name);
}

export async function packAll(folder: string): Promise<Tarball[]> {
  const workspaces = ["--workspace=packages", "--workspace=apps"];
  const output = await run(
    repositoryRoot,
    "npm",
    "pack",
    "--json",
    `--pack-destination=${folder}`,
    ...workspaces,
  );
  const packed: { name: string; filename: string }[] = JSON.parse(output);
  return packed.map(({ name, filename }) => ({ name, path: join(folder, filename) }));
}

/** Installs into an empty project. `tarballs` stand in for the registry, and are used only where needed. */
export async function installProject(
  parent: string,
  dependencies: Readonly<Record<string, string>>,
  tarballs: readonly Tarball[] = [],
): Promise<string> {
  const project = mkdtempSync(join(parent, "project-"));
  const overrides = Object.fromEntries(tarballs.map(({ name, path }) => [name, `file:${path}`]));
  writeFileSync(join(project, "package.json"), JSON.stringify({ type: "module", dependencies, overrides }));
  await run(project, "npm", "install", "--prefer-offline", "--no-audit");
  return project;
}

/** The `ts` blocks of an installed package's README. */
export function readmeExamples(project: string, name: string): string[] {
  const readme = readFileSync(join(project, "node_modules", name, "README.md"), "utf8");
  return [...readme.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
}
