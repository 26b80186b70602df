import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parseSubmission } from "../src/jobs/submission.js";
import { removeFolder } from "../src/store/folders.js";
import { JobStore } from "../src/store/job-store.js";
import { eventually, gate, openManager, openServer, scratch, zip } from "./harness.js";

/** A data directory with finished jobs `job-0`, `job-1`, ..., of which every tenth failed. */
function history(count) {
  const dataDirectory = scratch();
  const store = new JobStore(join(dataDirectory, "jobs.sqlite"));
  store.transaction(() => {
    for (let index = 0; index < count; index++) {
      const { spec } = parseSubmission({
        entrypoint: `Träin --seed ${index} "50%"`,
        metadata: { team: `t${index % 3}` },
      });
      const status = index % 10 === 0 ? "FAILED" : "SUCCEEDED";
      const times = { submittedAt: index, endedAt: Date.now() - (count - index) * 86_400_000 + 3_600_000 };
      store.add({
        id: `job-${index}`,
        key: `key${index}`,
        spec,
        status,
        message: "",
        attempts: 1,
        events: [],
        ...times,
      });
    }
  });
  store.close();
  return dataDirectory;
}

const numbers = (jobs) => jobs.map((job) => Number(job.submission_id.slice(4)));

describe("the list", () => {
  it("finds through its index what reading every job would", () => {
    const store = new JobStore(join(scratch(), "jobs.sqlite"));
    onTestFinished(() => store.close());
    const word = (maxLength) =>
      fc.string({ unit: fc.constantFrom(...'abB"*é語😀'), minLength: 1, maxLength });
    const commands = fc.sample(word(20), 200);
    for (const [index, entrypoint] of commands.entries()) {
      const { spec } = parseSubmission({ entrypoint });
      store.add({ id: `${index}`, spec, status: "SUCCEEDED", message: "", events: [] });
    }
    for (const job of store.list({ limit: 50 })) store.remove(job);
    commands.length -= 50;
    fc.assert(
      fc.property(fc.array(word(5), { minLength: 1, maxLength: 2 }), (words) => {
        const found = store.list({ search: words.join(" ") }).map(({ spec }) => spec.entrypoint);
        const hasAll = (command) => words.every((each) => command.toLowerCase().includes(each.toLowerCase()));
        expect(found.reverse()).toEqual(commands.filter(hasAll));
      }),
    );
  });

  it("is paged, filtered and searched", async () => {
    const { client, manager, call } = await openServer({ dataDirectory: history(1500) });
    const list = async (query) => numbers(await client.listJobs(query));
    expect(await list()).toEqual(Array.from({ length: 1500 }, (_, index) => 1499 - index));
    expect(await list({ limit: 450 })).toHaveLength(450);
    const page = await client.listJobs({ status: "FAILED", limit: 2 });
    expect(numbers(page)).toEqual([1490, 1480]);
    expect(await list({ status: "FAILED", limit: 2, before: page[1].pollen.sequence })).toEqual([1470, 1460]);
    expect(await list({ search: "JOB-149 t1", status: "SUCCEEDED" })).toEqual([1498, 1495, 1492]);
    expect(await list({ search: "job-149", status: "FAILED" })).toEqual([1490]);
    expect(await list({ search: 'TRÄIN "50%" team=t2', limit: 2 })).toEqual([1499, 1496]);
    expect(await list({ search: "77", limit: 2 })).toEqual([1477, 1377]);
    for (const search of ["nothing", "%%%", "a OR b*", "_", '"""'])
      expect(await list({ search })).toEqual([]);
    expect(manager.summary().counts).toMatchObject({ FAILED: 150, SUCCEEDED: 1350, RUNNING: 0 });
    expect(await call("GET", "/api/jobs/?status=done")).toMatchObject({
      status: 400,
      body: expect.stringContaining("status"),
    });

    await client.deleteJob("job-1490");
    expect(await list({ search: "job-1490" })).toEqual([]);
  });
});

describe("retention", () => {
  it("keeps everything by default", async () => {
    const { manager } = openManager({ dataDirectory: history(500) });
    await manager.prune();
    expect(manager.list()).toHaveLength(500);
  });

  it("deletes by age, with packages that nothing has used since", async () => {
    const { manager } = openManager({ dataDirectory: history(300), retention: { maxAgeDays: 2 } });
    await manager.packages.put("a.zip", [await zip({ a: "" })]);
    await manager.prune();
    expect(numbers(manager.list())).toEqual([299, 298]);
    expect(await manager.packages.has("a.zip")).toBe(true);
    vi.setSystemTime(Date.now() + 3 * 86_400_000);
    await manager.prune().finally(vi.useRealTimers);
    expect([manager.list(), await manager.packages.has("a.zip")]).toEqual([[], false]);
  });

  it("deletes by count as jobs end, and never a running job", async () => {
    const { manager, submit, run } = openManager({ retention: { maxJobs: 1 } });
    await submit("running", gate().wait);
    const { folder } = manager.log((await run("true")).id);
    const { id } = await run("true");
    await eventually(() => expect(manager.list().map((job) => job.submission_id)).toEqual([id, "running"]));
    expect(existsSync(folder)).toBe(false);
  });

  it("deletes folders that a job made read-only", async () => {
    const folder = join(scratch(), "job");
    chmodSync(join(folder, ".."), 0o777);
    // Root may delete anything.
    const user = process.geteuid();
    process.seteuid(user || 65534);
    try {
      mkdirSync(join(folder, "a/b"), { recursive: true });
      writeFileSync(join(folder, "a/b/c"), "");
      chmodSync(join(folder, "a/b"), 0o555);
      chmodSync(join(folder, "a"), 0);
      await removeFolder(folder);
    } finally {
      process.seteuid(user);
    }
    expect(existsSync(folder)).toBe(false);
  });
});

describe("secrets", () => {
  it("reach the job, but not its details, its log or a search", async () => {
    const { run, manager } = openManager();
    const secret = { HF_TOKEN: "hf_abcdef", db_password: "pw", CUSTOM: "chosen-by-name" };
    const plain = { TOKENIZERS_PARALLELISM: "false", MAX_TOKENS: "100000", KEY_FILE: "/some/path" };
    const job = await run("[ $HF_TOKEN = hf_abcdef ] && echo $HF_TOKEN $CUSTOM $DB $MAX_TOKENS; exit 1", {
      runtime_env: { env_vars: { ...secret, ...plain, DB: "postgres://me:in-the-url@db/x" } },
      metadata: { "pollen.secrets": "CUSTOM", apiKey: "from-metadata" },
    });
    expect(job.output).toBe("********* ************** postgres://me:**********@db/x 100000\n");
    expect(job.runtime_env.env_vars).toMatchObject({ ...plain, db_password: "********" });
    expect(JSON.stringify(job)).not.toMatch(/hf_abcdef|chosen-by-name|in-the-url|from-metadata/);
    expect(manager.list({ search: "hf_abcdef" })).toEqual([]);
  });

  it("stay out of the log when they come from the node", async () => {
    vi.stubEnv("HF_TOKEN", "hf_of_the_node");
    vi.stubEnv("PLAIN", "passed-along");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { run } = openManager({ variables: { POLLEN_TOKEN: "for-inference" } });
    const job = await run("echo $HF_TOKEN $POLLEN_TOKEN $API_KEY $SAVED_TOKEN $SLACK_WEBHOOK_URL.; exit 1", {
      runtime_env: {
        env_vars: {
          API_KEY: "$PLAIN",
          SAVED_TOKEN: "from-a-file\n",
          SLACK_WEBHOOK_URL: "https://hooks.test/abc",
        },
      },
    });
    expect(job.output).toMatch(/^(\*+ ){4}\*+\.\n$/);
  });
});

describe("webhooks", () => {
  async function receiver(answer = () => 200) {
    const calls = [];
    const server = createServer(async (request, response) => {
      calls.push({ path: request.url, job: await json(request) });
      response.writeHead(answer(calls.length)).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { url: `http://127.0.0.1:${server.address().port}`, calls };
  }

  it("tell of a job's final state, and try again after a server error", async () => {
    const { url, calls } = await receiver((count) => (count === 1 ? 503 : 200));
    const { run, manager } = openManager({ webhook: `${url}/all` });
    const { id } = await run("exit 4", {
      runtime_env: { env_vars: { A_SECRET: "hidden-value" } },
      metadata: { "pollen.max_retries": "1", "pollen.retry_delay_s": "0" },
    });
    await eventually(() => expect(manager.get(id).pollen.events.at(-1).text).toMatch(/Webhook .* delivered/));
    expect(calls).toHaveLength(2);
    expect(calls[1].job).toMatchObject({ submission_id: id, driver_exit_code: 4, pollen: { attempts: 2 } });
    expect(JSON.stringify(calls)).not.toContain("hidden-value");
  });

  it("are a job's own choice only where allowed, and stay owed across a restart", async () => {
    let status = 500;
    const { url, calls } = await receiver(() => status);
    const metadata = { "pollen.webhook": `${url}/private-path` };
    await expect(openManager().run("true", { metadata })).rejects.toThrow(/--allow-job-webhooks/);

    const first = openManager({ allowJobWebhooks: true });
    const job = await first.run("echo $RAY_JOB_CONFIG_JSON_ENV_VAR", { metadata });
    expect(job.output).toContain("pollen.webhook");
    expect(JSON.stringify(job)).not.toContain("private-path");
    await first.manager.close();
    status = 200;
    const { manager } = openManager({ dataDirectory: first.dataDirectory });
    await eventually(() => expect(manager.get(job.id).pollen.events.at(-1).text).toMatch(/delivered/));
    expect(calls.at(-1).path).toBe("/private-path");
  });
});
