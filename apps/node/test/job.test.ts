import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

async function jobsOf(args = [], options = {}) {
  const node = await serve(args, options);
  const job = (command, words = [], more = {}) =>
    pollen(["job", command, "--data-dir", node.dataDir, ...words], more);
  return { node, job };
}

test("submit --follow runs in the upload, less what git ignores, and exits with the job's code", async () => {
  const { job } = await jobsOf();
  const cwd = scratch();
  mkdirSync(join(cwd, "data"));
  for (const [name, content] of Object.entries({
    ".gitignore": "\ufeffdata/\r\n",
    "data/big": "",
    "run.sh": 'ls; echo "$1 $HIDDEN"; exit 7',
  })) {
    writeFileSync(join(cwd, name), content);
  }
  const words = ["-f", "--id=a", "--working-dir=.", "--secret=HIDDEN", "--", "sh", "run.sh", "it's $HOME"];
  const { code, stdout, stderr } = await job("submit", words, { cwd, env: { HIDDEN: "hunter22" } });
  expect(stdout).toMatch(/\nrun\.sh\nit's \$HOME \*{8}\n$/);
  expect([code, stderr]).toEqual([7, expect.stringContaining("job a failed: exit code 7")]);
  expect((await job("logs", ["a"])).stdout).toBe(stdout);
  expect((await job("status", ["a"])).stdout).toMatch(/^a: FAILED.*Failed with exit code 7/s);
});

test("status quotes a failed job's last lines without their control codes", async () => {
  const { job } = await jobsOf();
  await job("submit", ["-f", "--id=a", "printf 'one\\n\\a\\033[2Jtwo'; exit 1"]);
  expect((await job("status", ["a"])).stdout).toContain("\none\n two\n");
});

test("jobs are listed, stopped and deleted, and one bad id does not hold up the others", async () => {
  const { job } = await jobsOf(["--job-cpus=1"]);
  for (const id of ["first", "second"]) await job("submit", ["--id", id, "--cpus=1", "sleep 60"]);
  const pending = async () => (await job("list", ["--status=pending"])).stdout;
  await expect.poll(pending, { timeout: 30_000 }).toMatch(/^ID .*\nsecond +PENDING .*sleep 60\n$/);
  expect((await job("delete", ["first"])).stderr).toMatch(/non-terminal state/);
  const stopped = await job("stop", ["second", "unknown", "first"]);
  expect(stopped).toMatchObject({ code: 1, stderr: expect.stringContaining("Job unknown does not exist") });
  expect(stopped.stdout.trim().split("\n").sort()).toEqual(["first: STOPPED", "second: STOPPED"]);
  await job("delete", ["first"]);
  expect(JSON.parse((await job("list", ["--json"])).stdout)).toMatchObject([{ submission_id: "second" }]);
});

test("a job calls its node's models through its variables, and does not show their token", async () => {
  const { job } = await jobsOf([exampleModels, "--token=inference-secret"]);
  const command = `${process.execPath} ${join(import.meta.dirname, "../bin/pollen.js")} infer add_sub [1,2] [3,4] --url "$POLLEN_URL" --token "$POLLEN_TOKEN"; env`;
  const { stdout } = await job("submit", ["-f", command]);
  expect(stdout).toContain('"add": [4,6]');
  expect(stdout).toContain(`\nPOLLEN_TOKEN=${"*".repeat(16)}\n`);
});

test("a job does not inherit the allocator setting that the command starts with", async () => {
  const { job } = await jobsOf([], { env: { MALLOC_ARENA_MAX: "1", KEPT: "yes" } });
  const { stdout } = await job("submit", ["-f", "env"]);
  expect(stdout).toContain("KEPT=yes");
  expect(stdout).not.toContain("MALLOC_ARENA_MAX");
});

test("a job finds the pollen command that started its node, though that is not on the PATH", async () => {
  const link = join(scratch(), "pollen");
  symlinkSync(join(import.meta.dirname, "../bin/pollen.js"), link);
  const { job } = await jobsOf([], {
    program: link,
    env: { PATH: `${dirname(process.execPath)}:/usr/bin:/bin` },
  });
  const { stdout } = await job("submit", ["-f", "--id=a", "command -v pollen; pollen job list"]);
  expect(stdout).toContain(`\n${link}\n`);
  expect(stdout).toMatch(/^a +RUNNING /m);
});

test("after kill -9 of the node, a running job keeps its output and exit code, and has run once", async () => {
  const { node, job } = await jobsOf();
  const [runs, gate] = ["runs", "gate"].map((name) => join(scratch(), name));
  writeFileSync(gate, "");
  await job("submit", [
    "--id=a",
    `echo before | tee -a ${runs}; while [ -e ${gate} ]; do sleep 0.02; done; echo after; exit 3`,
  ]);
  await vi.waitUntil(() => existsSync(runs), { timeout: 30_000 });
  node.child.kill("SIGKILL");
  await node.ended;

  const again = await jobsOf([], { dataDir: node.dataDir });
  expect(JSON.parse((await again.job("status", ["a", "--json"])).stdout).status).toBe("RUNNING");
  rmSync(gate);
  expect(await again.job("logs", ["-f", "a"])).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/\nbefore\nafter\n$/),
  });
  expect(readFileSync(runs, "utf8")).toBe("before\n");
});

test("the token is Ray's when that is set, and is printed only when the node made it", async () => {
  const own = await serve([]);
  expect(own.output.stdout).toContain(`${own.dashboard.url}/#token=${own.dashboard.token}`);
  const given = await serve([], { env: { RAY_AUTH_TOKEN: "given-token" } });
  expect(given.output.stdout + given.output.stderr).not.toContain("given-token");
  const list = (token) =>
    pollen(["job", "list", "--url", given.dashboard.url], { env: { RAY_AUTH_TOKEN: token } });
  expect((await list("given-token")).code).toBe(0);
  expect(await list("other")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the token is wrong"),
  });
});
