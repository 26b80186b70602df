import assert from "node:assert";
import { randomBytes, randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { JobManager } from "@pollen-ml/job-dashboard";
import { storeJobs } from "../../jobs/stored-jobs.js";
import { output, Workbench } from "../../jobs/workbench.js";
import { type Prepare, type Sweep, sweepTable } from "../sweep.js";

type Table = (sweep: Sweep) => Promise<void>;

const SOURCE = readFileSync(import.meta.filename);
const STORED_JOBS = 20_000;

/** A sweep's job, with mixed priorities, a reservation of its own and a secret. */
const sweepJob = (index: number) => ({
  entrypoint: `julia 実験/fit.jl --fold ${index % 10} --out s3://résultats/${index}`,
  metadata: { "pollen.priority": `${index % 5}`, owner: `équipe-${index % 13}` },
  runtime_env: { env_vars: { WANDB_API_KEY: `secret-${index}`, OMP_NUM_THREADS: "4" } },
  entrypoint_memory: 1e6 + index,
  entrypoint_num_cpus: 1,
});

export const run = () =>
  Workbench.use(async (bench) => {
    const table = sweepTable("Jobs");
    for (const part of [queue, history, workingDirectories]) await part(bench, table);
  });

async function workingDirectories(bench: Workbench, table: Table): Promise<void> {
  const node = await bench.node();
  function project(files: [path: string, content: Uint8Array][]): string {
    const folder = bench.folder();
    for (const [path, content] of files) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
    writeFileSync(join(folder, ".gitignore"), "*.log\n/build/\n**/cache\n");
    return folder;
  }
  const sources = (count: number) =>
    project(
      Array.from({ length: count }, (_, n) => [`p${n % 7}/m${n % 101}/${n}.ts`, SOURCE.subarray(n % 999)]),
    );
  const weights = (megabytes: number) =>
    project(Array.from({ length: 4 }, (_, n) => [`shard-${n}.bin`, randomBytes(megabytes * 250_000)]));
  /** Each submission follows an edit, so that nothing is found uploaded. */
  const edited =
    (make: typeof sources, submit: (folder: string, check: string) => Promise<unknown>): Prepare =>
    (size) => {
      const folder = make(size);
      return () => {
        const edit = randomUUID();
        writeFileSync(join(folder, "edit"), edit);
        return submit(folder, `grep -q ${edit} edit`);
      };
    };
  const overHttp = (working_dir: string, entrypoint: string) =>
    node.run({ entrypoint, runtimeEnv: { working_dir } });
  const byCommand = (folder: string, check: string) =>
    node.job("submit", "-f", "--working-dir", folder, check);
  const byTar = (folder: string, check: string) =>
    output("sh", "-c", `cd ${bench.folder()} && tar -cC ${folder} . | gzip -1 | tar -xz && ${check}`);

  for (const [kind, make, unit, sizes] of [
    ["source files", sources, "files", [10, 500]],
    ["four large files", weights, "MB", [1, 10]],
  ] as const) {
    const beside = { name: "`tar`, `gzip -1` and back", prepare: edited(make, byTar) };
    const row = { feature: `Run in an upload of ${kind}`, unit, sizes, beside, pid: node.pid };
    await table({ ...row, via: "HTTP", prepare: edited(make, overHttp) });
    await table({ ...row, via: "CLI", prepare: edited(make, byCommand), beside: undefined });
  }
}

async function queue(bench: Workbench, table: Table): Promise<void> {
  const open = (dataDir: string, maxRunning: number) =>
    new JobManager({ dataDirectory: join(dataDir, "jobs"), local: { cpus: 1 }, maxRunning });
  await table({
    feature: "Queue jobs behind a running one, then stop all",
    via: "library",
    unit: "jobs",
    sizes: [10, 300],
    prepare: (count) => async () => {
      const manager = open(bench.folder(), 2);
      const ahead = await manager.submit({ entrypoint: "sleep 60", entrypoint_num_cpus: 1 });
      const ids = await Promise.all(
        Array.from({ length: count }, (_, index) => manager.submit(sweepJob(index))),
      );
      for (const id of [...ids, ahead]) assert(manager.stop(id));
      await manager.waitUntilFinished(ahead);
      assert.equal(manager.summary().counts.STOPPED, count + 1);
      await manager.close();
    },
  });
  await table({
    feature: "Restart with a long queue",
    via: "library",
    unit: "jobs",
    sizes: [10, 2000],
    prepare(count) {
      const dataDir = bench.folder();
      storeJobs(dataDir, count, (index) => ({ ...sweepJob(index), entrypoint_memory: 0, status: "PENDING" }));
      return async () => {
        const manager = open(dataDir, 0);
        assert.match(`${manager.list({ limit: 1 })[0].message}`, /waiting/);
        await manager.close();
      };
    },
  });
  const node = await bench.node();
  const burst = (each: () => Promise<unknown>) => (count: number) => () =>
    Promise.all(Array.from({ length: count }, each));
  await table({
    feature: "Run a burst of `true`",
    via: "HTTP",
    unit: "jobs",
    sizes: [1, 30],
    prepare: burst(() => node.run({ entrypoint: "true" })),
    beside: { name: "starting the shells", prepare: burst(() => output("sh", "-c", "true")) },
    pid: node.pid,
  });
}

async function history(bench: Workbench, table: Table): Promise<void> {
  const dataDir = bench.folder();
  const ids = storeJobs(dataDir, STORED_JOBS, (index) => ({ ...sweepJob(index), status: "SUCCEEDED" }));
  const listing = {
    feature: "List every job, as Ray's SDK does",
    unit: "jobs",
    sizes: [20, STORED_JOBS / 10],
  } as const;
  const lists =
    (list: (before: number) => unknown[] | Promise<unknown[]>): Prepare =>
    (count) =>
    async () =>
      assert.equal((await list(count + 1)).length, count);

  const manager = new JobManager({ dataDirectory: join(dataDir, "jobs") });
  const reply = JSON.stringify(manager.list());
  const beside = { name: "parsing the reply", prepare: lists(() => JSON.parse(reply)) };
  await table({ ...listing, via: "library", prepare: lists((before) => manager.list({ before })), beside });
  await manager.close();

  const { client, job, pid } = await bench.node([], dataDir);
  await table({
    ...listing,
    via: "HTTP",
    prepare: lists((before) => client.listJobs({ before })),
    beside,
    pid,
  });
  await table({
    ...listing,
    feature: "List as a table",
    via: "CLI",
    prepare: lists(async (before) =>
      (await job("list", `--limit=${before - 1}`)).trim().split("\n").slice(1),
    ),
  });
  await table({
    ...listing,
    feature: "Find one job in 65 by two words",
    via: "HTTP",
    prepare: (count) => async () => {
      const found = await client.listJobs({ search: "ÉQUIPE-12 priority=2", before: count + 1 });
      assert.equal(found.length, Math.ceil((count - 12) / 65));
    },
  });

  const deleting = { feature: "Delete", unit: "jobs", sizes: [1, 100], pid } as const;
  await table({
    ...deleting,
    via: "HTTP",
    prepare: (count) => async () => {
      for (const id of ids.splice(-count)) assert(await client.deleteJob(id));
    },
  });
  await table({
    ...deleting,
    via: "CLI",
    prepare: (count) => async () =>
      assert.equal((await job("delete", ...ids.splice(-count))).match(/deleted$/gm)?.length, count),
  });
}
