import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

const command = join(import.meta.dirname, "../bin/pollen.js");
const freePorts = ["HTTP", "GRPC", "METRICS", "DASHBOARD", "P2P"].map((name) => [`POLLEN_${name}_PORT`, "0"]);

export const exampleModels = join(import.meta.dirname, "../../../examples/models");

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "pollen-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts the real command. `ended` gives its exit code and output. */
export function launch(args, { env, input, cwd, program = command } = {}) {
  const child = spawn(process.execPath, [program, ...args], {
    cwd,
    env: { ...process.env, ...Object.fromEntries(freePorts), ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.end(input);
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill("SIGTERM");
    await ended;
  });
  return { child, output, ended };
}

export const pollen = (args, options) => launch(args, options).ended;

/** A ready node on free ports, stopped when the test ends. It carries the addresses of its `node.json`. */
export async function serve(args, { dataDir = scratch(), ...options } = {}) {
  const node = launch(["serve", ...args, "--data-dir", dataDir], options);
  const settled = () => node.output.stdout.includes("Pollen is ready") || node.child.exitCode !== null;
  await vi.waitUntil(settled, { timeout: 50_000, interval: 10 });
  if (node.child.exitCode !== null) throw new Error((await node.ended).stderr);
  return { ...node, dataDir, ...JSON.parse(readFileSync(join(dataDir, "node.json"), "utf8")) };
}
