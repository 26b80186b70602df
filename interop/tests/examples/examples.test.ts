import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { startTriton, writeAddSubModel } from "../../support/triton.js";

const examples = join(repositoryRoot, "examples");
const scratch = mkdtempSync(join(tmpdir(), "pollen-examples-"));
const folder = () => mkdtempSync(join(scratch, "folder-"));
let node;

async function run(name, ...args) {
  const PATH = join(repositoryRoot, "node_modules/.bin") + delimiter + process.env.PATH;
  const interpreter = name.endsWith(".js") ? process.execPath : "bash";
  const env = { ...process.env, PATH, POLLEN_DATA_DIR: node.dataDir };
  return (await promisify(execFile)(interpreter, [join(examples, name), ...args], { env })).stdout;
}

beforeAll(async () => {
  node = await startPollen([join(examples, "models")]);
});
afterAll(async () => {
  await node.stop();
  rmSync(scratch, { recursive: true });
});

it("finds a paragraph that shares no word with the question", async () => {
  const notes = folder();
  writeFileSync(join(notes, "garden.md"), "Prune roses in March.\r\n\r\nHives yield honey in summer.\r\n");
  writeFileSync(join(notes, "car.txt"), "Change the oil every year.\n");
  expect(await run("semantic-search.js", notes, "What do bees make?")).toMatch(/^0\.\d+ {2}garden.md: Hives/);
});

it("compares a model on Triton and on Pollen", async () => {
  const repository = folder();
  writeAddSubModel(repository, { name: "add_sub", maxBatchSize: 64, dims: [-1] });
  const triton = await startTriton(repository);
  onTestFinished(() => triton.stop());
  expect(await run("compare-with-triton.js", triton.http, node.http, "add_sub")).toContain(
    "100 answers agree",
  );
});

it("answers through a second node", async () => {
  expect((await run("two-node-swarm.sh")).replace(/\s/g, "")).toContain('"add":[4,6]');
});

it("trains a tokenizer as a job", async () => {
  const corpus = folder();
  writeFileSync(join(corpus, "bees.txt"), "Bees carry pollen.\n".repeat(10));
  expect(await run("train-tokenizer-job.sh", corpus)).toContain('"Ġpollen"');
});
