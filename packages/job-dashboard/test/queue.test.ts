import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { JobQueue } from "../src/jobs/queue.js";
import { ResourcePool } from "../src/jobs/resource-pool.js";
import { contentOf, eventually, gate, openManager, scratch } from "./harness.js";

const priority = (value) => ({ metadata: { "pollen.priority": `${value}` } });

it("starts jobs by priority, then by age, and never one that was stopped", async () => {
  const { submit, manager } = openManager({ maxRunning: 1 });
  const order = join(scratch(), "order");
  const { wait, open } = gate();
  await submit("first", wait);
  for (const [id, value] of [
    ["low", -1],
    ["a", 0],
    ["high", 5],
    ["dropped", 9],
    ["b", 0],
  ]) {
    await submit(id, `echo ${id} >> ${order}`, priority(value));
  }
  expect(manager.get("a").message).toMatch(/waiting for one of 1 running jobs/);
  expect([manager.stop("dropped"), manager.get("dropped").status]).toEqual([true, "STOPPED"]);
  open();
  await manager.waitUntilFinished("low");
  expect(contentOf(order)).toBe("high\na\nb\nlow\n");
});

it("keeps that order among jobs of any size, in whatever order they come and go", () => {
  const entry = fc.record({ priority: fc.nat(3), CPU: fc.integer({ min: 1, max: 4 }), leaves: fc.boolean() });
  fc.assert(
    fc.property(fc.array(entry, { size: "medium" }), (entries) => {
      const queue = new JobQueue(new ResourcePool({ amounts: { CPU: 4 }, gpus: [] }));
      const jobs = entries.map(({ priority, CPU, leaves }, sequence) => ({
        sequence,
        leaves,
        spec: { policy: { priority }, reserves: { CPU } },
      }));
      for (const job of jobs.toReversed()) queue.add(job);
      for (const job of [...jobs, ...jobs]) if (job.leaves) queue.remove(job);
      const staying = jobs.filter(({ leaves }) => !leaves);
      for (const job of staying.sort((a, b) => b.spec.policy.priority - a.spec.policy.priority)) {
        expect(queue.next()).toBe(job);
        queue.remove(job);
      }
      expect(queue.next()).toBeUndefined();
    }),
  );
});

it.each([
  ["CPU", (amount) => ({ entrypoint_num_cpus: amount })],
  ["memory", (amount) => ({ entrypoint_memory: amount })],
  ["licence", (amount) => ({ entrypoint_resources: { licence: amount } })],
])("holds a job until there is enough %s, and lets no small job starve it", async (name, reserve) => {
  const { submit, run, manager } = openManager({
    local: { cpus: 4, memoryBytes: 4, resources: { licence: 4 } },
  });
  const { wait, open } = gate();
  await submit("holder", wait, reserve(2));
  await submit("large", "true", reserve(4));
  await submit("small", "true", reserve(1));
  expect((await run("true")).status).toBe("SUCCEEDED");
  for (const id of ["large", "small"]) {
    expect(manager.get(id)).toMatchObject({ message: `Job has not started yet. It is waiting for ${name}.` });
  }
  expect(manager.summary().reserved).toEqual({ [name]: 2 });
  open();
  const small = await manager.waitUntilFinished("small");
  expect(small.pollen.started_at).toBeGreaterThanOrEqual(manager.get("large").end_time);
  expect(manager.summary().reserved).toEqual({});
});

it("gives each job its own GPUs, and packs fractions onto one", async () => {
  const { submit, run, printed, statusOf } = openManager({ local: { cpus: 4, gpus: ["4", "5", "6"] } });
  const [whole, halves] = [gate(), gate()];
  const show = 'echo "[$CUDA_VISIBLE_DEVICES]"';
  const gpusOf = async (id) => (await printed(id, /\[(.*)\]/))[0];
  await submit("half", `${show}; ${halves.wait}`, { entrypoint_num_gpus: 0.5 });
  await submit("two", `${show}; ${whole.wait}`, { entrypoint_num_gpus: 2 });
  await submit("other half", `${show}; ${halves.wait}`, { entrypoint_num_gpus: 0.5 });
  await submit("one", show, {
    entrypoint_num_gpus: 1,
    runtime_env: { env_vars: { CUDA_VISIBLE_DEVICES: "4" } },
  });
  expect(await Promise.all(["half", "two", "other half"].map(gpusOf))).toEqual(["4", "5,6", "4"]);
  expect((await run(show, { entrypoint_num_cpus: 1 })).output).toBe("[]\n");
  expect(statusOf("one")).toBe("PENDING");
  whole.open();
  expect(await gpusOf("one")).toBe("5");
  halves.open();
  await eventually(() => expect(["half", "other half"].map(statusOf)).toEqual(["SUCCEEDED", "SUCCEEDED"]));
});

it("fails at once a job that this machine can never run", async () => {
  const { run } = openManager({ local: { cpus: 2, gpus: [] } });
  expect(await run("true", { entrypoint_num_gpus: 1 })).toMatchObject({
    status: "FAILED",
    error_type: "JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE",
    message: "Job can never start: it reserves 1 GPU and this node has 0.",
  });
  expect((await run("true", { entrypoint_resources: { constructor: 1 } })).message).toMatch(/1 constructor/);
  expect((await run("true", { entrypoint_label_selector: { a: "b" } })).message).toMatch(/label_selector/);
});

it("refuses a job when the queue is full", async () => {
  const { submit, statusOf } = openManager({ maxRunning: 1, maxPending: 1 });
  await submit("running", gate().wait);
  await eventually(() => expect(statusOf("running")).toBe("RUNNING"));
  await submit("waiting", "true");
  await expect(submit("more", "true")).rejects.toThrow(/maxPending/);
});

it("refuses a job when the waiting ones take too much memory, also after a restart", async () => {
  const options = { dataDirectory: scratch(), maxRunning: 1, maxPendingBytes: 25_000 };
  const large = { runtime_env: { env_vars: { A: "x".repeat(10_000) } } };
  const first = openManager(options);
  await first.submit("running", gate().wait);
  for (const id of ["a", "b"]) await first.submit(id, "true", large);
  await expect(first.submit("c", "true", large)).rejects.toThrow(/maxPendingBytes/);
  await first.manager.close();
  const { submit, manager } = openManager(options);
  await expect(submit("c", "true", large)).rejects.toThrow(/maxPendingBytes/);
  manager.stop("a");
  expect(await submit("c", "true", large)).toBe("c");
});

it.runIf(process.platform === "linux")("holds waiting jobs while the disk is full", async () => {
  const { submit, manager, dataDirectory } = openManager({ maxRunning: 1 });
  const { wait, open } = gate();
  await submit("ahead", wait);
  await submit("a", "true");
  symlinkSync("/dev/full", join(dataDirectory, "probe"));
  open();
  await manager.waitUntilFinished("ahead");
  expect(manager.get("a").message).toMatch(/waiting for room on the disk: ENOSPC/);
  rmSync(join(dataDirectory, "probe"));
  expect(await manager.waitUntilFinished("a")).toMatchObject({
    status: "SUCCEEDED",
    pollen: { attempts: 1 },
  });
});

it("runs each job of a burst once", async () => {
  const { run } = openManager({ maxRunning: 8 });
  const jobs = await Promise.all(Array.from({ length: 60 }, (_, index) => run(`echo ${index}`)));
  expect(jobs.map(({ output }) => output)).toEqual(jobs.map((_, index) => `${index}\n`));
});
