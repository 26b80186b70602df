import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { python } from "../../support/python.js";

/** Runs a script of `python/` with the stock Triton clients, and returns the JSON that it prints. */
export async function runPeer(script, ...args) {
  const path = join(import.meta.dirname, "python", script);
  const { stdout } = await promisify(execFile)(python("triton"), ["-B", path, ...args], {
    maxBuffer: 2 ** 26,
  });
  return JSON.parse(stdout);
}
