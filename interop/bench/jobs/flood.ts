import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { repositoryRoot } from "../../support/paths.js";
import { raySandbox, startNode } from "../../support/ray.js";
import { comparisonTable, formatFigure, median } from "../report.js";
import { childrenOf, residentMegabytes } from "./memory.js";

const LINE = "x".repeat(99);
const PROBE_INTERVAL_MS = 20;

const PRINTERS = [
  { name: "`yes`, 1 GB", bytes: 1e9, rounds: 3, command: `yes ${LINE} | head -c 1000000000` },
  {
    name: "Python, 1 GB in blocks of 100 lines",
    bytes: 1e9,
    rounds: 3,
    command: `python -c 'for _ in range(100_000): print("\\n".join(["${LINE}"] * 100))'`,
  },
  {
    name: "Python, 100 MB line by line",
    bytes: 1e8,
    rounds: 1,
    command: `python -c 'for _ in range(1_000_000): print("${LINE}")'`,
  },
];

/** With the variable that every job gets, here as in Ray. */
async function secondsIntoFile(
  command: string,
  bytes: number,
  path: string,
  env: NodeJS.ProcessEnv,
): Promise<number> {
  const file = openSync(path, "w");
  const started = performance.now();
  await once(
    spawn("sh", ["-c", command], { env: { ...env, PYTHONUNBUFFERED: "1" }, stdio: ["ignore", file, file] }),
    "exit",
  );
  const seconds = (performance.now() - started) / 1000;
  closeSync(file);
  assert.equal(statSync(path).size, bytes);
  rmSync(path);
  return seconds;
}

/** Jobs that print as fast as they can, while a caller keeps asking a model and the memory is watched. */
export async function benchFlood(): Promise<void> {
  const sandbox = raySandbox();
  const node = await startNode(sandbox, join(sandbox.folder, "node"), [
    join(repositoryRoot, "examples/models"),
  ]);
  const { client } = node;
  const model = new ModelClient(node.inferenceUrl(), "add_sub");
  const a = new Float32Array(16);

  async function secondsAsJob(entrypoint: string, bytes: number): Promise<number> {
    const id = await client.submitJob({ entrypoint });
    const { status, start_time, end_time } = await client.waitUntilFinished(id);
    const { start, stream } = await client.readJobLog(id, { start: -1 });
    stream.resume();
    assert.deepEqual(
      [status, start + 1],
      ["SUCCEEDED", bytes + `Running entrypoint for job ${id}: ${entrypoint}\n`.length],
    );
    await client.deleteJob(id);
    return (Number(end_time) - Number(start_time)) / 1000;
  }

  try {
    await secondsAsJob("true", 0);
    for (let call = 0; call < 200; call++) await model.inferSample({ a, b: a });
    const pid = node.service.process.pid as number;
    const pids = [pid, ...childrenOf(pid)];
    const memory = () => pids.reduce((sum, each) => sum + residentMegabytes(each), 0);
    const before = memory();
    let peak = before;
    const latencies: number[] = [];
    let isOver = false;
    const probing = (async () => {
      for (; !isOver; await sleep(PROBE_INTERVAL_MS)) {
        const started = performance.now();
        await model.inferSample({ a, b: a });
        latencies.push(performance.now() - started);
        peak = Math.max(peak, memory());
      }
    })();

    const print = comparisonTable("A job that prints without pause", "a plain file");
    for (const { name, bytes, rounds, command } of PRINTERS) {
      const [asJob, intoFile]: number[][] = [[], []];
      for (let round = 0; round < rounds; round++) {
        asJob.push(await secondsAsJob(command, bytes));
        intoFile.push(await secondsIntoFile(command, bytes, join(sandbox.folder, "plain"), sandbox.env));
      }
      print({
        name,
        unit: "MB/s",
        ours: bytes / 1e6 / median(asJob),
        peer: bytes / 1e6 / median(intoFile),
        target: 0.5,
      });
    }
    isOver = true;
    await probing;
    console.log(`\nNode and supervisor: ${formatFigure(before)} MB before, ${formatFigure(peak)} MB at most`);
    console.log(
      `${latencies.length} inferences meanwhile: median ${formatFigure(median(latencies))} ms, slowest ${formatFigure(Math.max(...latencies))} ms`,
    );
  } finally {
    await model.close();
    await node.stop();
    sandbox.remove();
  }
}
