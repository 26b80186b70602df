import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { python } from "../../support/python.js";
import { type JobsServer, raySandbox, startNode, startRay } from "../../support/ray.js";
import { comparisonTable, median } from "../report.js";
import { treeMegabytes } from "./memory.js";

const SETTLE_MS = 3000;

async function measure(server: JobsServer) {
  try {
    await sleep(SETTLE_MS);
    const idle = treeMegabytes(server.service.process.pid as number);
    const script = join(import.meta.dirname, "peer.py");
    const { stdout } = await promisify(execFile)(python("ray"), [script], { env: server.env });
    const { first, echoes, delays, burstRate } = JSON.parse(stdout.trim().split("\n").at(-1) as string);
    return {
      start: server.startMs,
      idle,
      first: 1000 * first,
      echo: 1000 * median(echoes),
      burst: burstRate as number,
      delay: 1000 * median(delays),
      worstDelay: 1000 * Math.max(...delays),
    };
  } finally {
    await server.stop();
  }
}

/** One server at a time, with the same script of stock SDK calls. */
export async function benchBesideRay(): Promise<void> {
  const sandbox = raySandbox();
  try {
    const ours = await measure(await startNode(sandbox, join(sandbox.folder, "node")));
    const ray = await measure(await startRay(sandbox));
    const print = comparisonTable("Jobs beside Ray", "Ray");
    const row = (figure: keyof typeof ours, name: string, unit: string, target?: number) =>
      print({ name, unit, ours: ours[figure], peer: ray[figure], target, lowerIsBetter: figure !== "burst" });
    row("echo", "echo, from submit to finished", "ms", 20);
    row("first", "the same, as the first job", "ms");
    row("burst", "a burst of 16 jobs", "jobs/s", 20);
    row("start", "start to first answer", "ms", 3);
    row("idle", "idle memory", "MB", 5);
    row("delay", "a log line to a follower, median", "ms");
    row("worstDelay", "the same, slowest (target: 100 ms)", "ms");
  } finally {
    sandbox.remove();
  }
}
