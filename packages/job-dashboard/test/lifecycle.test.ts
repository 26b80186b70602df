import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { retryDelayMs } from "../src/jobs/policy.js";
import { identify, isAlive, psTable } from "../src/supervisor/process-table.js";
import { mergePairs } from "../src/supervisor/usage.js";
import { eventually, gate, isRunning, openManager, scratch } from "./harness.js";

describe("a job", () => {
  it("keeps stdout and stderr in their exact order, also through /dev/stderr", async () => {
    const job = await openManager().run("for i in 1 2 3; do echo o$i; echo e$i > /dev/stderr; done");
    expect(job).toMatchObject({
      status: "SUCCEEDED",
      driver_exit_code: 0,
      output: "o1\ne1\no2\ne2\no3\ne3\n",
    });
    expect(job.id).toMatch(/^raysubmit_[a-zA-Z0-9]{16}$/);
  });

  it("fails with its exit code and last ten lines", async () => {
    const job = await openManager().run("seq 30; exit 7");
    expect(job).toMatchObject({
      status: "FAILED",
      driver_exit_code: 7,
      error_type: "JOB_ENTRYPOINT_COMMAND_ERROR",
    });
    expect(job.message).toMatch(/^Job entrypoint command failed with exit code 7, .*\n21\n(\d+\n){9}$/);
  });

  it("reports a signal as a shell does", async () => {
    expect((await openManager().run("kill -9 $$")).driver_exit_code).toBe(137);
  });

  it("learns about itself and its node, but not the token", async () => {
    vi.stubEnv("RAY_AUTH_TOKEN", "the-node-token");
    vi.stubEnv("RAY_ADDRESS", "http://127.0.0.1:8265");
    const { run, manager } = openManager({ variables: { POLLEN_URL: "http://node" } });
    const job = await run(
      'echo "$POLLEN_JOB_ID $POLLEN_URL [$RAY_AUTH_TOKEN$RAY_ADDRESS] $A $POLLEN_OUTPUT_DIR"',
      {
        runtime_env: { env_vars: { A: `$POLLEN_JOB_ATTEMPT:\${UNSET}:$unset` } },
      },
    ).finally(vi.unstubAllEnvs);
    expect(job.output).toBe(`${job.id} http://node [] 1::$unset ${manager.outputs(job.id).folder}\n`);
  });

  it("ends when its shell does, and takes background processes with it", async () => {
    const job = await openManager().run("sleep 600 & echo $!");
    expect(job.status).toBe("SUCCEEDED");
    await eventually(() => expect(isRunning(job.output)).toBe(false));
  });

  it("has its CPU and memory recorded", async () => {
    const { submit, manager } = openManager();
    const { wait, open } = gate();
    await submit("busy", `node -e 'b = Buffer.alloc(1e8, 1); for (;;);' & ${wait}`);
    await eventually(() =>
      expect(manager.usage("busy").some(([, cpus, bytes]) => cpus > 0 && bytes > 1e8)).toBe(true),
    );
    open();
    await manager.waitUntilFinished("busy");
    expect(
      mergePairs([
        [1, 1, 9],
        [2, 2, 5],
      ]),
    ).toEqual([[2, 1.5, 9]]);
  });

  it("is deleted with its files, once it has ended", async () => {
    const { submit, manager, dataDirectory } = openManager();
    const { wait, open } = gate();
    await submit("a", wait);
    await expect(manager.delete("a")).rejects.toThrow(/non-terminal state/);
    await expect(submit("a", "true")).rejects.toThrow(/submission_id a already exists/);
    open();
    await manager.waitUntilFinished("a");
    const { folder } = manager.log("a");
    expect([existsSync(folder), statSync(join(dataDirectory, "jobs.sqlite")).mode & 0o777]).toEqual([
      true,
      0o600,
    ]);
    await manager.delete("a");
    expect(existsSync(folder)).toBe(false);
    expect(() => manager.get("a")).toThrow("Job a does not exist");
  });

  it.each([
    [{ entrypoint: " " }, /'entrypoint' in the job: must not be empty/],
    [{ entrypoint: "a\0b" }, /NUL/],
    [{ entrypoint: "x".repeat(200_000) }, /over the limit/],
    [{ submission_id: "../../etc" }, /submission_id/],
    [{ submission_id: ".." }, /submission_id/],
    [{ entrypoint_num_gpus: 1.5 }, /entrypoint_num_gpus/],
    [{ entrypoint_resources: { CPU: 1 } }, /CPU has its own field/],
    [{ metadata: { a: 1 } }, /metadata.a/],
    [
      { metadata: { "pollen.retries": "1" } },
      /unknown metadata key pollen.retries; use .*pollen.max_retries/,
    ],
    [{ metadata: { "pollen.timeout_s": "soon" } }, /pollen.timeout_s: must be a number/],
    [{ runtime_env: { env_vars: { A: 1 } } }, /runtime_env.env_vars.A/],
    [{ cpus: 1 }, /cpus/],
  ])("is refused for bad field %#", async (fields, message) => {
    const { manager } = openManager();
    await expect(manager.submit({ entrypoint: "true", ...fields })).rejects.toThrow(message);
    expect(manager.list()).toEqual([]);
  });
});

describe("stop", () => {
  it("ends children, a daemon that left the session and a process that ignores the signal", async () => {
    const { submit, manager, printed } = openManager();
    const daemon = `node -p 'c = child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); c.unref(); \`\${c.pid}\`'`;
    const stubborn = `env -i sh -c 'trap "" TERM; echo $$; while :; do sleep 1; done'`;
    await submit("tree", `sleep 600 & echo $!; ${daemon}; ${stubborn}`, {
      runtime_env: { env_vars: { RAY_JOB_STOP_WAIT_TIME_S: "0.2" } },
    });
    const pids = await printed("tree", /(\d+)\n(\d+)\n(\d+)\n/);
    expect(pids.map(isRunning)).toEqual([true, true, true]);
    expect(manager.stop("tree")).toBe(true);
    expect(await manager.waitUntilFinished("tree")).toMatchObject({
      status: "STOPPED",
      driver_exit_code: null,
    });
    expect(pids.map(isRunning)).toEqual([false, false, false]);
    expect(manager.stop("tree")).toBe(false);
  });

  it("gives a job time to save its work, with the signal it chose", async () => {
    const { submit, manager, printed, logOf } = openManager();
    const script = `process.on("SIGINT", () => setTimeout(() => { console.log("sav" + "ed"); process.exit() }, 1500)); setInterval(() => {}, 1e3); console.log("ready")`;
    await submit("a", `node -e '${script}'; true`, {
      runtime_env: { env_vars: { RAY_JOB_STOP_SIGNAL: "SIGINT", RAY_JOB_STOP_WAIT_TIME_S: "50" } },
      metadata: { "pollen.max_retries": "3" },
    });
    await printed("a", /ready/);
    manager.stop("a");
    expect(await manager.waitUntilFinished("a")).toMatchObject({
      status: "STOPPED",
      pollen: { attempts: 1 },
    });
    expect(await logOf("a")).toMatch(/saved\n$/);
  });

  it("finds processes through ps too", () => {
    const self = psTable.find(process.pid);
    expect(self).toMatchObject({ pid: process.pid, parent: process.ppid });
    expect(psTable.all()).toContainEqual(
      expect.objectContaining({ pid: process.pid, started: self.started }),
    );
    expect(psTable.residentBytes(process.pid)).toBeGreaterThan(1e7);
    expect([identify(process.pid), { pid: process.pid, started: "1" }].map(isAlive)).toEqual([true, false]);
  });
});

describe("retries and timeouts", () => {
  it("retries after a growing wait until the job succeeds", async () => {
    const job = await openManager().run("echo $POLLEN_JOB_ATTEMPT; [ $POLLEN_JOB_ATTEMPT = 3 ]", {
      metadata: { "pollen.max_retries": "5", "pollen.retry_delay_s": "0.1" },
    });
    expect(job).toMatchObject({ status: "SUCCEEDED", output: "1\n2\n3\n", error_type: null });
    const at = (text) => job.pollen.events.find((event) => event.text === text).at;
    expect(at("Attempt 3 started") - at("Retry in 0.2 s")).toBeGreaterThanOrEqual(195);
    expect(retryDelayMs({ maxRetries: 100 }, 50)).toBe(600_000);
  });

  it("gives up after the last retry, or on an exit code that was not chosen", async () => {
    const { run } = openManager();
    const metadata = { "pollen.max_retries": "2", "pollen.retry_delay_s": "0", "pollen.retry_on": "75, 76" };
    expect(await run("exit 75", { metadata })).toMatchObject({ status: "FAILED", pollen: { attempts: 3 } });
    expect(await run("exit 1", { metadata })).toMatchObject({ status: "FAILED", pollen: { attempts: 1 } });
  });

  it("stops a job that waits for its retry", async () => {
    const { submit, manager } = openManager();
    await submit("a", "exit 1", {
      metadata: { "pollen.max_retries": "1", "pollen.retry_delay_s": "9999999" },
    });
    await eventually(() => expect(manager.get("a").message).toMatch(/^Attempt 1 failed and will be retried/));
    expect(manager.get("a").status).toBe("PENDING");
    manager.stop("a");
    expect(manager.get("a")).toMatchObject({ status: "STOPPED", pollen: { attempts: 1 } });
  });

  it("fails a job that runs too long, and not one with a timeout of months", async () => {
    const { run } = openManager();
    const job = await run("sleep 600", { metadata: { "pollen.timeout_s": "0.1" } });
    expect(job).toMatchObject({ status: "FAILED", message: "Job timed out after 0.1 s." });
    expect((await run("sleep 0.3", { metadata: { "pollen.timeout_s": "9999999" } })).status).toBe(
      "SUCCEEDED",
    );
  });

  it("reruns a job with its secrets", async () => {
    const { run, manager } = openManager();
    const file = join(scratch(), "seen");
    const { id } = await run(`[ $API_TOKEN = s3cr3t-value ] && echo >> ${file}`, {
      runtime_env: { env_vars: { API_TOKEN: "s3cr3t-value" } },
    });
    expect((await manager.waitUntilFinished(await manager.rerun(id))).status).toBe("SUCCEEDED");
    expect(statSync(file).size).toBe(2);
  });
});
