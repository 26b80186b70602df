import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { raySandbox, startNode } from "../../support/ray.js";

let sandbox;
let dataDir;

beforeEach(() => {
  sandbox = raySandbox();
  dataDir = join(sandbox.folder, "node");
  onTestFinished(sandbox.remove);
});

async function node(launcher) {
  const { client, stop, service } = await startNode(sandbox, dataDir, ["--job-cpus=1"], launcher);
  onTestFinished(stop);
  async function run(entrypoint, runtimeEnv) {
    const id = await client.submitJob({ entrypoint, runtimeEnv });
    return { ...(await client.waitUntilFinished(id)), log: await client.getJobLogs(id) };
  }
  return { client, service, run };
}

it("builds a pip environment once, and names a package that cannot be installed", async () => {
  const { run } = await node();
  const prefix = "python -c 'import sys; print(sys.prefix)'";
  const build = () => run(prefix, { pip: ["--no-index", "ray"] });
  const jobs = [...(await Promise.all([build(), build()])), await build()];
  const prefixes = new Set(jobs.map(({ log }) => log.trim().split("\n").at(-1)));
  expect([...prefixes]).toEqual([expect.stringContaining(dataDir)]);

  const failed = await run("true", { pip: ["--no-index", "absent-package"] });
  expect(failed).toMatchObject({
    error_type: "RUNTIME_ENV_SETUP_FAILURE",
    message: expect.stringContaining("absent-package"),
  });
  // One environment and the link that marks it as complete.
  expect(readdirSync(join(dataDir, "jobs/environments"))).toHaveLength(2);
});

it("lets pip read a requirements file of the working directory, as Windows saves it", async () => {
  const { run } = await node();
  const working_dir = join(sandbox.folder, "project");
  mkdirSync(working_dir);
  writeFileSync(
    join(working_dir, "requirements.txt"),
    "\uFEFF--no-index\r\n\r\n# ours\r\nabsent-package\r\n",
  );
  // biome-ignore lint/suspicious/noTemplateCurlyInString: pip fills it in
  const pip = ["-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/requirements.txt"];
  const { message } = await run("true", { working_dir, pip });
  expect(message).toMatch(/No matching distribution found for absent-package$/m);
});

it("fails the job that fills the disk, and runs the queued ones once there is room", async () => {
  mkdirSync(dataDir);
  const smallDisk = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=8m none "$0" && exec "$@"',
    dataDir,
  ];
  const { client, run, service } = await node(smallDisk);
  const gate = join(sandbox.folder, "gate");
  const reserving = (entrypoint) => client.submitJob({ entrypoint, entrypointNumCpus: 1 });
  const filling = await reserving(`until [ -e ${gate} ]; do sleep 0.02; done; yes`);
  const queued = await reserving("true");
  writeFileSync(gate, "");
  const full = await client.waitUntilFinished(filling);
  expect(full).toMatchObject({
    status: "FAILED",
    message: expect.stringContaining("no space left on device"),
  });
  await expect(run("true")).rejects.toThrow(/disk is full/);
  expect(await client.listJobs()).toMatchObject([
    { status: "PENDING", message: expect.stringContaining("room on the disk") },
    { status: "FAILED" },
  ]);

  await client.deleteJob(full.submission_id);
  await vi.waitFor(async () => expect((await run("echo fine")).log).toMatch(/fine\n$/), { timeout: 30_000 });
  expect((await client.waitUntilFinished(queued)).status).toBe("SUCCEEDED");
  expect(service.running).toBe(true);
});
