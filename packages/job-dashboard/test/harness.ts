import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import Fastify from "fastify";
import { onTestFinished, vi } from "vitest";
import { ZipFile } from "yazl";
import { send } from "../src/client/http.js";
import { JobManager, JobSubmissionClient, jobDashboard, SERVER_OPTIONS } from "../src/index.js";
import { processes } from "../src/supervisor/process-table.js";

export const TOKEN = "test-token";

export const eventually = (check) => vi.waitFor(check, { timeout: 45_000, interval: 10 });

/** A folder with the given files, removed when the test ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "pollen-jobs-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A shell command that blocks until `open` is called, or the test ends. */
export function gate() {
  const file = join(scratch({ closed: "" }), "closed");
  return { wait: `while [ -e ${file} ]; do sleep 0.02; done`, open: () => rmSync(file) };
}

export function openManager({ dataDirectory = scratch(), ...options } = {}) {
  const manager = new JobManager({ dataDirectory, ...options });
  onTestFinished(() => manager.close());
  const logOf = (id) => text(manager.log(id).text());
  return {
    manager,
    dataDirectory,
    logOf,
    submit: (id, entrypoint, fields = {}) => manager.submit({ submission_id: id, entrypoint, ...fields }),
    statusOf: (id) => manager.get(id).status,
    /** Waits for a line of the job's own output, and returns the groups of the match. */
    printed: (id, pattern) =>
      eventually(async () => {
        const match = withoutBanner(await logOf(id)).match(pattern);
        if (!match) throw new Error(`${id} has not printed ${pattern}`);
        return match.slice(1);
      }),
    /** Runs a job to its end, and adds what it printed to its details. */
    async run(entrypoint, fields = {}) {
      const id = await manager.submit({ entrypoint, ...fields });
      const job = await manager.waitUntilFinished(id);
      return { ...job, id, output: withoutBanner(await logOf(id)) };
    },
  };
}

export const withoutBanner = (log) => log.replace(/^Running entrypoint for job .*\n/gm, "");

export async function openServer({ port = 0, pageFolder, ...options } = {}) {
  const jobs = openManager(options);
  const app = Fastify(SERVER_OPTIONS);
  const routes = [];
  app.addHook("onRoute", ({ method, url }) => routes.push({ method, url }));
  app.register(jobDashboard, { manager: jobs.manager, token: TOKEN, pageFolder });
  onTestFinished(() => app.close());
  const url = await app.listen({ host: "127.0.0.1", port });

  /** `fetch` can send neither a Host header nor a GET with a body, and tidies up paths. */
  async function call(method, path, body, headers = { authorization: `Bearer ${TOKEN}` }) {
    const payload =
      body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const length = payload && { "content-length": Buffer.byteLength(payload) };
    const options = { method, path, headers: { ...length, ...headers } };
    const response = await send(new URL(url), options, payload && [payload].values());
    const bytes = await buffer(response);
    const isJson = response.headers["content-type"]?.includes("json") && bytes.length > 0;
    return {
      status: response.statusCode,
      headers: response.headers,
      bytes,
      body: isJson ? JSON.parse(bytes) : `${bytes}`,
    };
  }
  return { ...jobs, app, url, routes, call, client: new JobSubmissionClient(url, { token: TOKEN }) };
}

export function zip(files, options = {}) {
  const archive = new ZipFile();
  for (const [name, content] of Object.entries(files)) archive.addBuffer(Buffer.from(content), name, options);
  archive.end();
  return buffer(archive.outputStream);
}

export const isRunning = (pid) => processes.find(Number(pid)) !== undefined;
export const contentOf = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");
