import assert from "node:assert";
import { createReadStream, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { JobManager, type TensorPreview } from "@pollen-ml/job-dashboard";
import { Tensor, toSafetensors } from "@pollen-ml/tensor-serialization";
import { output, Workbench } from "../../jobs/workbench.js";
import { type Sweep, sweepTable } from "../sweep.js";

type Table = (sweep: Sweep) => Promise<void>;
type Node = Awaited<ReturnType<Workbench["node"]>>;

const LINES = { unit: "lines", sizes: [100, 100_000] } as const;
const logLine = (n: number) =>
  `\x1b[32mINFO\x1b[0m Шаг ${n}: 損失 "loss"=${(1 / (n + 1)).toFixed(6)} lr=3e-4\n`;

export const run = () =>
  Workbench.use(async (bench) => {
    const table = sweepTable("Logs and outputs of jobs");
    const node = await bench.node();
    for (const part of [logs, outputs]) await part(bench, table, node);
  });

async function lengthOf(pieces: AsyncIterable<{ length: number }>): Promise<number> {
  let length = 0;
  for await (const piece of pieces) length += piece.length;
  return length;
}

async function logs(bench: Workbench, table: Table, { client, job, run, pid }: Node): Promise<void> {
  const manager = new JobManager({ dataDirectory: bench.folder() });
  bench.atEnd(() => manager.close());
  const printed = new Map<number, { id: string; file: string; entrypoint: string; characters: number }>();
  for (const lines of [...LINES.sizes, 10 * LINES.sizes[1]]) {
    const [id, file] = [`${lines}`, join(bench.folder(), "log")];
    const text = Array.from({ length: lines }, (_, n) => logLine(n)).join("");
    writeFileSync(file, text);
    const entrypoint = `cat ${file}`;
    await run({ entrypoint, submissionId: id });
    await manager.waitUntilFinished(await manager.submit({ entrypoint, submission_id: id }));
    printed.set(lines, { id, file, entrypoint, characters: text.length });
  }
  type Log = NonNullable<ReturnType<typeof printed.get>>;
  const ofLog = (call: (log: Log, lines: number) => Promise<unknown>) => (lines: number) => () =>
    call(printed.get(lines) as Log, lines);
  /** A job's log starts with one line of ours. */
  const whole = (read: (log: Log) => Promise<number>) =>
    ofLog(async (log) => assert.equal(Math.floor(((await read(log)) - log.characters) / 150), 0));
  const get = <Reply>(id: string, path: string) =>
    client.connection.json<Reply>("GET", `api/jobs/${id}/logs/${path}`);

  const beside = {
    name: "reading the file as text",
    prepare: whole(({ file }) => lengthOf(createReadStream(file, "utf8"))),
  };
  const rows: [string, Sweep["via"], (log: Log) => Promise<number>][] = [
    ["Read a log", "library", ({ id }) => lengthOf(manager.log(id).text())],
    ["Read a log as Ray's JSON", "HTTP", async ({ id }) => (await client.getJobLogs(id)).length],
    ["Read a log", "CLI", async ({ id }) => (await job("logs", id)).length],
    [
      "Print and follow",
      "HTTP",
      async ({ entrypoint }) => lengthOf(client.tailJobLogs(await client.submitJob({ entrypoint }))),
    ],
    ["Print and follow", "CLI", async ({ entrypoint }) => (await job("submit", "-f", entrypoint)).length],
  ];
  for (const [feature, via, read] of rows)
    await table({
      ...LINES,
      feature,
      via,
      prepare: whole(read),
      beside,
      pid: via === "library" ? undefined : pid,
    });

  await table({
    ...LINES,
    feature: "250 lines from the middle",
    via: "HTTP",
    prepare: ofLog(async ({ id }, lines) => {
      const { rows } = await get<{ rows: string[] }>(id, `rows?from=${lines / 2 + 1}&count=250`);
      assert.equal(`${rows[0]}\n`, logLine(lines / 2));
    }),
  });
  for (const [feature, text, share] of [
    ["Search a coloured log for one line", "шаг 42:", 0],
    ["The same for every 1,000th line", "000: 損失", 0.001],
  ] as const) {
    const check = (found: number, lines: number) =>
      assert.equal(found, share ? Math.ceil(lines * share) - 1 : 1);
    await table({
      ...LINES,
      feature,
      via: "HTTP",
      prepare: ofLog(async ({ id }, lines) =>
        check(
          (await get<{ rows: number[] }>(id, `search?text=${encodeURIComponent(text)}`)).rows.length,
          lines,
        ),
      ),
      beside: {
        name: "`grep -ci`",
        prepare: ofLog(async ({ file }, lines) =>
          check(+(await output("env", "LC_ALL=C.UTF-8", "grep", "-ci", text, file)), lines),
        ),
      },
      pid,
    });
  }
}

async function outputs(bench: Workbench, table: Table, { client, job, run, pid }: Node): Promise<void> {
  const touch = (count: number) =>
    `mkdir a b && seq -f 'a/sample %.0f.png' ${count / 2} | xargs -d '\\n' touch && cp -r a/. b`;
  const writing = (command: string) => run({ entrypoint: `cd "$POLLEN_OUTPUT_DIR" && ${command}` });
  const files = { feature: "List output files", unit: "files", sizes: [10, 900] } as const;
  const listing = (list: (id: string) => Promise<unknown[] | null>) => async (count: number) => {
    const id = await writing(touch(count));
    return async () => assert.equal((await list(id))?.length, count);
  };
  await table({
    ...files,
    via: "HTTP",
    prepare: listing(async (id) => (await client.listOutputs(id)).files),
    beside: {
      name: "`ls -lR`",
      async prepare(count) {
        const folder = bench.folder();
        await output("sh", "-c", `cd ${folder} && ${touch(count)}`);
        return async () => assert.equal((await output("ls", "-lR", folder)).match(/png$/gm)?.length, count);
      },
    },
    pid,
  });
  await table({
    ...files,
    via: "CLI",
    prepare: listing(async (id) => (await job("status", id)).match(/png /g)),
  });

  const source = join(bench.folder(), "model.safetensors");
  await table({
    feature: "Download an output",
    via: "HTTP",
    unit: "MB",
    sizes: [1, 20],
    async prepare(megabytes) {
      writeFileSync(source, Buffer.alloc(megabytes * 1e6, "weights"));
      const id = await writing(`cp ${source} model`);
      return async () =>
        assert.equal(await lengthOf(await client.downloadOutput(id, "model")), megabytes * 1e6);
    },
    beside: {
      name: "reading the file",
      prepare: () => async () =>
        assert.equal(await lengthOf(createReadStream(source)), statSync(source).size),
    },
    pid,
  });
  await table({
    feature: "Preview a safetensors file",
    via: "HTTP",
    unit: "tensors",
    sizes: [2, 1000],
    async prepare(count) {
      const tensor = new Tensor("INT16", [16, 64], new Int16Array(1024).fill(-7));
      writeFileSync(
        source,
        toSafetensors(Object.fromEntries(Array.from({ length: count }, (_, n) => [`expert.${n}`, tensor]))),
      );
      const id = await writing(`cp ${source} .`);
      return async () => {
        const tensors = await client.connection.json<TensorPreview[]>(
          "GET",
          `api/jobs/${id}/tensors/model.safetensors`,
        );
        assert.deepEqual([tensors.length, tensors[0].rows[7][9]], [count, "-7"]);
      };
    },
    pid,
  });
}
