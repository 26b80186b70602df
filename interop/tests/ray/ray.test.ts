import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { python } from "../../support/python.js";
import { raySandbox, startNode, startRay } from "../../support/ray.js";

let sandbox;
let ray;

beforeAll(async () => {
  sandbox = raySandbox();
  ray = await startRay(sandbox);
});

afterAll(async () => {
  await ray?.stop();
  sandbox.remove();
});

async function node(name, ...args) {
  const server = await startNode(sandbox, join(sandbox.folder, name), args);
  onTestFinished(server.stop);
  return server;
}

function project(name, files) {
  const folder = join(sandbox.folder, name);
  mkdirSync(folder);
  for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
  return folder;
}

const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 100 });

it("gives the stock CLI and SDK the same results as Ray", async () => {
  const stockCalls = async ({ env }) => {
    const options = { env: { ...env, SCRATCH: join(sandbox.folder, "scratch") } };
    const { stdout } = await promisify(execFile)(
      python("ray"),
      [join(import.meta.dirname, "stock_calls.py")],
      options,
    );
    return JSON.parse(stdout.trim().split("\n").at(-1));
  };
  const ours = await stockCalls(await node("local"));
  expect(ours).toMatchObject({
    order: { log: [">out", ">err", ">é"] },
    uploads: { log: ["> ['.gitignore', 'main.py'] tools shipped"] },
    pip: { log: ["> installed 2.61.0"] },
    "cli succeeds": { code: 0, log: ["> only.py"] },
    "cli fails": { code: 1 },
  });
  expect(ours).toEqual(await stockCalls(ray));
});

it("is reached by our client directly", async () => {
  const { client } = ray;
  const job = {
    entrypoint: "cat a.txt",
    submissionId: "direct",
    runtimeEnv: { working_dir: project("direct", { "a.txt": "uploaded\n" }) },
  };
  await client.submitJob(job);
  await expect(client.submitJob(job)).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
  expect(await text(client.tailJobLogs("direct"))).toMatch(/^uploaded$/m);
  expect((await client.waitUntilFinished("direct")).status).toBe("SUCCEEDED");
  expect(await client.listJobs({ search: "a.TXT", status: "SUCCEEDED" })).toMatchObject([
    { submission_id: "direct" },
  ]);
  expect(await client.deleteJob("direct")).toBe(true);
  await expect(client.getJobLogs("direct")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("can be joined by a local job that brings the cluster's token", async () => {
  const { client } = await node("joining");
  const id = await client.submitJob({
    entrypoint: `python -c "import ray; ray.init('auto'); print('>', ray.get(ray.remote(lambda: 6 * 7).remote()))"`,
    runtimeEnv: { env_vars: { RAY_AUTH_MODE: "token", RAY_AUTH_TOKEN: sandbox.env.RAY_AUTH_TOKEN } },
  });
  expect(await text(client.tailJobLogs(id))).toMatch(/Connected to Ray cluster.*^> 42$/ms);
});

describe("a forwarded job", () => {
  it("runs on the cluster that `auto` finds, streams its log through a kill -9 of the node, and stops", async () => {
    const script = [
      "import os, time, ray",
      "ray.init()",
      "print('> cluster', os.environ['RAY_ADDRESS'], ray.get(ray.remote(lambda: 6 * 7).remote()))",
      "for tick in range(6000): print('> tick', tick); time.sleep(0.1)",
    ];
    const first = await node("forwarding", "--ray-address", "auto");
    const runtimeEnv = { working_dir: project("forwarded", { "main.py": script.join("\n") }) };
    const id = await first.client.submitJob({ entrypoint: "python main.py", runtimeEnv });
    let streamed = "";
    for await (const part of first.client.tailJobLogs(id)) {
      streamed += part;
      if (streamed.includes("> tick 3\n")) break;
    }
    expect(streamed).toMatch(/> cluster 127\.0\.0\.1:\d+ 42\n/);
    await first.service.stop("SIGKILL");

    const { client } = await node("forwarding", "--ray-address", "auto");
    expect(await client.getJobStatus(id)).toBe("RUNNING");
    await eventually(async () => expect(await client.getJobLogs(id)).toContain("> tick 30\n"));
    await client.stopJob(id);
    expect((await client.waitUntilFinished(id)).status).toBe("STOPPED");
    const remote = await ray.client.listJobs({ search: id });
    expect(remote).toMatchObject([{ status: "STOPPED" }]);
    expect(await client.getJobLogs(id)).toBe(await ray.client.getJobLogs(remote[0].submission_id));
  });

  it("brings back its exit code and its output files, and says when Ray cannot send its log", async () => {
    const { client } = await node("explicit", "--ray-address", ray.url);
    const id = await client.submitJob({
      entrypoint: 'echo done > "$POLLEN_OUTPUT_DIR/result"; printf "\\377"; exit 4',
    });
    expect(await client.waitUntilFinished(id)).toMatchObject({ status: "FAILED", driver_exit_code: 4 });
    expect(await text(await client.downloadOutput(id, "result"))).toBe("done\n");
    expect(await client.getJobLogs(id)).toMatch(/The cluster may have more of this log: .*decode/);
  });
});
