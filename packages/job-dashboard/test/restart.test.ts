import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, it, onTestFinished, vi } from "vitest";
import { JobManager } from "../src/index.js";
import { contentOf, eventually, gate, isRunning, openManager, scratch, withoutBanner } from "./harness.js";

/** A manager in a process of its own, which submits jobs and prints each id once it is acknowledged. */
function startOtherProcess(options, jobs) {
  const script = `
    const { JobManager } = await import(${JSON.stringify(join(import.meta.dirname, "../dist/index.js"))});
    const manager = new JobManager(${JSON.stringify(options)});
    setInterval(() => {}, 1000);
    for (const job of ${JSON.stringify(jobs)}) console.log(await manager.submit(job));`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (data) => {
    output += data;
  });
  const acknowledged = () => output.split("\n").slice(0, -1);
  return {
    acknowledged,
    async killAfter(count) {
      while (acknowledged().length < count) await once(child.stdout, "data");
      child.kill("SIGKILL");
      await once(child, "close");
    },
  };
}

function editJobs(dataDirectory, edit) {
  const database = new Database(join(dataDirectory, "jobs.sqlite"));
  database.exec(`UPDATE jobs SET record = ${edit}`);
  database.close();
}

it("picks up running, ended and waiting jobs after kill -9", async () => {
  const [dataDirectory, marks] = [scratch(), scratch()];
  const [whileDown, afterwards] = [gate(), gate()];
  const job = (id, rest) => ({
    submission_id: id,
    entrypoint: `echo $$ >> ${marks}/${id}; ${rest}`,
    entrypoint_num_cpus: 1,
  });
  const options = { dataDirectory, local: { cpus: 3 } };
  const other = startOtherProcess(options, [
    job("ends", `${whileDown.wait}; seq 100000; exit 5`),
    job("lasts", `echo before; ${afterwards.wait}; echo after; exit 6`),
    job("stops", "sleep 600"),
    { ...job("waits", "echo ran"), entrypoint_num_cpus: 3 },
  ]);
  const pidOf = (id) => contentOf(join(marks, id));
  await eventually(() => expect(["ends", "lasts", "stops"].every(pidOf)).toBe(true));
  await other.killAfter(4);
  whileDown.open();
  await eventually(() => expect(isRunning(pidOf("ends"))).toBe(false));

  const { manager, logOf, statusOf } = openManager(options);
  expect((await manager.waitUntilFinished("ends")).driver_exit_code).toBe(5);
  expect(withoutBanner(await logOf("ends")).split("\n")).toHaveLength(100_001);
  await eventually(() =>
    expect(["lasts", "stops", "waits"].map(statusOf)).toEqual(["RUNNING", "RUNNING", "PENDING"]),
  );
  manager.stop("stops");
  expect((await manager.waitUntilFinished("stops")).status).toBe("STOPPED");
  expect(isRunning(pidOf("stops"))).toBe(false);
  afterwards.open();
  expect((await manager.waitUntilFinished("lasts")).driver_exit_code).toBe(6);
  expect(withoutBanner(await logOf("lasts"))).toBe("before\nafter\n");
  expect((await manager.waitUntilFinished("waits")).status).toBe("SUCCEEDED");
  for (const id of ["ends", "lasts", "stops", "waits"]) expect(pidOf(id)).toMatch(/^\d+\n$/);
});

it.each([1, 7, 30])(
  "runs every acknowledged job exactly once when killed after %i of a burst",
  async (count) => {
    const [dataDirectory, runs] = [scratch(), join(scratch(), "runs")];
    const jobs = Array.from({ length: 60 }, (_, index) => ({
      submission_id: `${index}`,
      entrypoint: `echo ${index} >> ${runs}`,
    }));
    const other = startOtherProcess({ dataDirectory }, jobs);
    await other.killAfter(count);

    const { manager } = openManager({ dataDirectory });
    const ids = manager.list().map((job) => job.submission_id);
    expect(ids).toEqual(expect.arrayContaining(other.acknowledged()));
    for (const id of ids) expect((await manager.waitUntilFinished(id)).status).toBe("SUCCEEDED");
    expect(contentOf(runs).trim().split("\n").sort()).toEqual(ids.sort());
  },
);

it("keeps a timeout and a retry across a restart", async () => {
  const first = openManager();
  await first.submit("slow", "sleep 600", { metadata: { "pollen.timeout_s": "1.5" } });
  await first.submit("flaky", "[ $POLLEN_JOB_ATTEMPT = 2 ]", { metadata: { "pollen.max_retries": "1" } });
  await eventually(() => expect(first.manager.get("flaky").pollen.started_at).not.toBeNull());
  await first.manager.close();
  const { manager } = openManager({ dataDirectory: first.dataDirectory });
  expect((await manager.waitUntilFinished("slow")).message).toMatch(/timed out/);
  expect(await manager.waitUntilFinished("flaky")).toMatchObject({
    status: "SUCCEEDED",
    pollen: { attempts: 2 },
  });
});

it("fails a job whose supervisor was killed, leaves none of it running, and goes on", async () => {
  const { submit, run, printed, manager, statusOf } = openManager();
  await submit("a", "sleep 600 & echo $PPID $!; wait");
  const [supervisor, child] = await printed("a", /(\d+) (\d+)/);
  await eventually(() => expect(statusOf("a")).toBe("RUNNING"));
  process.kill(Number(supervisor), "SIGKILL");
  expect((await manager.waitUntilFinished("a")).error_type).toBe("JOB_SUPERVISOR_ACTOR_DIED");
  expect(isRunning(child)).toBe(false);
  expect((await run("true")).status).toBe("SUCCEEDED");
});

it("does not start a job again after the machine restarted", async () => {
  const { submit, manager, dataDirectory, statusOf } = openManager();
  await submit("a", gate().wait);
  await eventually(() => expect(statusOf("a")).toBe("RUNNING"));
  await manager.close();
  editJobs(dataDirectory, "json_set(record, '$.run.boot', 'an earlier one')");
  const job = await openManager({ dataDirectory }).manager.waitUntilFinished("a");
  expect(job).toMatchObject({ status: "FAILED", message: "Job was lost when the machine restarted." });
});

it("does not take a clock that was set forward for a restart of the machine", async () => {
  const first = openManager();
  const { wait, open } = gate();
  await first.submit("a", wait);
  await eventually(() => expect(first.statusOf("a")).toBe("RUNNING"));
  await first.manager.close();
  vi.setSystemTime(Date.now() + 3650 * 86_400_000);
  onTestFinished(() => void vi.useRealTimers());
  const { manager, run } = openManager({ dataDirectory: first.dataDirectory });
  await run("true");
  open();
  expect((await manager.waitUntilFinished("a")).status).toBe("SUCCEEDED");
});

it("keeps the queue of a node that comes back without its GPU", async () => {
  const first = openManager({ local: { gpus: ["0"] } });
  const { dataDirectory } = first;
  const { wait, open } = gate();
  await first.submit("holder", wait, { entrypoint_num_gpus: 1 });
  await first.submit("a", "true", { entrypoint_num_gpus: 1, entrypoint_num_cpus: 1 });
  await first.manager.close();
  open();

  const second = openManager({ dataDirectory, local: { gpus: [], cpus: 1 } });
  expect((await second.run("true", { entrypoint_num_cpus: 1 })).status).toBe("SUCCEEDED");
  expect(second.manager.get("a")).toMatchObject({
    status: "PENDING",
    message: expect.stringMatching(/waiting for a restart .* it reserves 1 GPU and this node has 0/),
  });
  await second.manager.close();
  const { manager } = openManager({ dataDirectory, local: { gpus: ["0"] } });
  expect((await manager.waitUntilFinished("a")).status).toBe("SUCCEEDED");
});

it("lets the supervisor end once the manager has closed", async () => {
  const { run, manager } = openManager();
  const { output: supervisor } = await run("echo $PPID");
  expect(isRunning(supervisor)).toBe(true);
  await manager.close();
  await eventually(() => expect(isRunning(supervisor)).toBe(false));
});

it("refuses a data directory that is in use, or from a newer version", async () => {
  const { dataDirectory, manager } = openManager();
  expect(() => new JobManager({ dataDirectory })).toThrow(/in use by another job manager/);
  await manager.close();
  const database = new Database(join(dataDirectory, "jobs.sqlite"));
  database.pragma("user_version = 99");
  database.close();
  expect(() => new JobManager({ dataDirectory })).toThrow(/newer Pollen/);
});
