import assert from "node:assert";
import { createWriteStream, rmSync, statSync, writeFileSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { openRepository } from "@pollen-ml/hub";
import { embed, loadTextModel } from "@pollen-ml/text-models";
import { writeTinyModel } from "../../../../packages/text-models/test/tiny-model.js";
import { Service } from "../../../support/processes.js";
import { pollen, Workbench } from "../../jobs/workbench.js";
import { type Prepare, type Sweep, sweepTable } from "../sweep.js";

type Table = (sweep: Sweep) => Promise<void>;

export const run = () =>
  Workbench.use(async (bench) => {
    const table = sweepTable("Hub downloads and `pollen embed`");
    for (const part of [hub, embedding]) await part(bench, table);
  });

async function hub(bench: Workbench, table: Table): Promise<void> {
  const server = new Service(process.execPath, [join(import.meta.dirname, "../../jobs/mock-hub.js")]);
  bench.atEnd(() => server.stop());
  const [endpoint] = await server.waitForOutput(/http:\S+/);
  const open = (files: number, bytes: number, cacheDirectory = bench.folder()) =>
    openRepository(`mock/${files}x${bytes}`, { endpoint, cacheDirectory, token: "", offline: false });
  const plainGet = (path: string, headers = {}) =>
    new Promise<IncomingMessage>((resolve) => get(`${endpoint}/mock/${path}`, { headers }, resolve));

  for (const [feature, unit, sizes, shape] of [
    ["Download one file", "MB", [1, 30], (megabytes: number) => [1, megabytes * 1e6]],
    ["Download files of 2 kB", "files", [3, 30], (files: number) => [files, 2000]],
  ] as const) {
    const fetching =
      (fetchAll: (files: number, bytes: number, folder: string) => Promise<string[]>): Prepare =>
      async (size) => {
        const [files, bytes] = shape(size);
        // The mock hashes a model's files when it is first listed.
        await open(files, bytes);
        return async () => {
          const folder = bench.folder();
          const sizes = (await fetchAll(files, bytes, folder)).map((path) => statSync(path).size);
          assert.deepEqual(sizes, Array(files).fill(bytes));
          rmSync(folder, { recursive: true });
        };
      };
    await table({
      feature,
      via: "library",
      unit,
      sizes,
      prepare: fetching(async (files, bytes, folder) => {
        const repository = await open(files, bytes, folder);
        const paths = [];
        for (const file of repository.files) paths.push(await repository.download(file));
        return paths;
      }),
      beside: {
        name: "GET into a synced file, unchecked",
        prepare: fetching(async (files, bytes, folder) => {
          const paths = Array.from({ length: files }, (_, file) => join(folder, `${file}`));
          for (const [file, path] of paths.entries())
            await pipeline(
              await plainGet(`${files}x${bytes}/resolve/main/${file}`),
              createWriteStream(path, { flush: true }),
            );
          return paths;
        }),
      },
      pid: process.pid,
    });
  }

  const PART = 100_000;
  const ranges =
    (read: (offset: number) => Promise<Uint8Array | undefined>) => (count: number) => async () => {
      for (let part = 0; part < count; part++) assert.equal((await read(part * PART))?.length, PART);
    };
  const remote = (await open(1, 30e6)).remote("0");
  await table({
    feature: "Read parts of 100 kB",
    via: "library",
    unit: "parts",
    sizes: [3, 30],
    prepare: ranges(async (offset) => remote?.read(offset, PART)),
    beside: {
      name: "GET with a range",
      prepare: ranges(async (offset) =>
        buffer(
          await plainGet("1x30000000/resolve/main/0", { range: `bytes=${offset}-${offset + PART - 1}` }),
        ),
      ),
    },
  });
  await table({
    feature: "Open a cached model",
    via: "library",
    unit: "files",
    sizes: [10, 1000],
    async prepare(files) {
      const cache = bench.folder();
      await open(files, 10, cache);
      return async () => assert.equal((await open(files, 10, cache)).files.length, files);
    },
  });
}

const review = (n: number) => `très "bon", ${n} 点`;
const FORMATS: Record<string, { header: string; line(n: number): string }> = {
  txt: { header: "", line: review },
  jsonl: {
    header: "",
    line: (id) => JSON.stringify({ id, stars: id % 5, tags: ["a", "b"], Body: review(id) }),
  },
  csv: {
    header: "\uFEFFAvis\r\nid;stars;Body\r\n",
    line: (n) => `${n};${n % 5};"${review(n).replaceAll('"', '""')}"`,
  },
};

/** The model is tiny, so that reading and writing are what is timed. */
async function embedding(bench: Workbench, table: Table): Promise<void> {
  process.env.HF_ASSETS_CACHE = bench.folder();
  const folder = writeTinyModel(join(bench.folder(), "tiny"));
  const model = await loadTextModel(folder);
  bench.atEnd(() => model.stop());
  const { dataDir } = await bench.node([folder]);
  const library: Prepare = (count) => async () => {
    const requests = Array.from({ length: 2 }, async (_, half) => {
      for (let start = 500 * half; start < count; start += 1000) {
        const texts = Array.from({ length: 500 }, (_, n) => review(start + n));
        assert.equal((await embed(model, texts)).vectors.length, 500);
      }
    });
    await Promise.all(requests);
  };

  for (const [from, to, ...flags] of [
    ["txt", "npy"],
    ["jsonl", "jsonl", "--id-column=id"],
    ["csv", "npy"],
    ["txt", "npy", "--data-dir", dataDir],
  ]) {
    await table({
      feature: `Embed .${from} into .${to}${flags.includes(dataDir) ? ", on a node" : ""}`,
      via: "CLI",
      unit: "texts",
      sizes: [10, 5000],
      prepare(count) {
        const [input, output] = [`in.${from}`, `out.${to}`].map((name) => join(bench.folder(), name));
        const { header, line } = FORMATS[from];
        writeFileSync(input, header + Array.from({ length: count }, (_, n) => `${line(n)}\r\n`).join(""));
        return async () =>
          assert.equal(
            JSON.parse(await pollen("embed", folder, input, "-o", output, "--json", ...flags)).rows,
            count,
          );
      },
      beside: { name: "`embed()` on the loaded model", prepare: library },
    });
  }
}
