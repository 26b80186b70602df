import { execSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fromNpy } from "@pollen-ml/tensor-serialization";
import { embed, loadTextModel } from "@pollen-ml/text-models";
import { expect, onTestFinished, test, vi } from "vitest";
import { WIDTH, writeTinyModel } from "../../../packages/text-models/test/tiny-model.js";
import { launch, pollen, scratch, serve } from "./harness.js";

const TEXTS = Array.from({ length: 2000 }, (_, index) => `${"a ".repeat((index * 7) % 20)}${index}`);

function workspace() {
  const cwd = scratch();
  const at = (name) => join(cwd, name);
  writeTinyModel(at("tiny"));
  writeFileSync(at("texts.txt"), TEXTS.join("\n"));
  const options = { cwd, env: { HF_ASSETS_CACHE: at("graphs") } };
  async function expectVectors(name) {
    const model = await loadTextModel(at("tiny"), { graphDirectory: at("graphs") });
    const expected = (await embed(model, TEXTS).finally(() => model.stop())).vectors.flatMap((vector) => [
      ...vector,
    ]);
    const { shape, data } = fromNpy(readFileSync(at(name)));
    expect(shape).toEqual([TEXTS.length, WIDTH]);
    expect(expected.filter((value, index) => !(Math.abs(value - data[index]) < 1e-4))).toEqual([]);
  }
  return { at, options, expectVectors, run: (...args) => pollen(["embed", ...args], options) };
}

/** Passes calls on to a node, except for the one that starts at text 1024, which is never answered. */
async function stallingProxy(target) {
  const server = createServer(async (request, response) => {
    const body = request.method === "POST" ? await buffer(request) : undefined;
    if (body?.includes(TEXTS[1024])) return;
    const length = "inference-header-content-length";
    const reply = await fetch(target + request.url, {
      method: request.method,
      body,
      headers: body && { [length]: request.headers[length], "accept-encoding": "identity" },
    });
    response
      .writeHead(reply.status, Object.fromEntries(reply.headers))
      .end(Buffer.from(await reply.arrayBuffer()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("alone, it writes a .npy in input order and leaves nothing else behind", async () => {
  const { at, run, expectVectors } = workspace();
  const { code, stdout, stderr } = await run("tiny", "texts.txt", "--json");
  expect([code, JSON.parse(stdout)]).toMatchObject([
    0,
    { output: "texts.npy", rows: 2000, dimensions: WIDTH, truncated: 0 },
  ]);
  expect(stderr).toContain("pooled by mean");
  await expectVectors("texts.npy");
  expect(readdirSync(at(".")).sort()).toEqual(["graphs", "texts.npy", "texts.txt", "tiny"]);
  expect((await run("tiny", "texts.txt")).stderr).toContain("texts.npy exists");
});

test("JSON Lines carry the index, the id and any cut", async () => {
  const { at, run } = workspace();
  writeFileSync(at("a.csv"), `id;text\nx;short\ny;${"long ".repeat(50)}\n`);
  const { stdout } = await run(
    "tiny",
    "a.csv",
    "-o",
    "a.jsonl",
    "--id-column",
    "id",
    "--dimensions",
    "2",
    "--normalize",
  );
  const lines = readFileSync(at("a.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toMatchObject([
    { index: 0, id: "x" },
    { index: 1, id: "y", truncated: true },
  ]);
  expect([lines[0].embedding.length, Math.hypot(...lines[0].embedding)]).toEqual([2, expect.closeTo(1)]);
  expect(stdout).toContain("1 of the texts were cut");
});

test.each([
  ["the same settings", [], "resuming after 1024 of 2000"],
  ["other settings", ["--prompt", "b "], "starting again"],
])("killed against a node with %s, it finishes alone", async (_, flags, message) => {
  const { at, options, run, expectVectors } = workspace();
  const node = await serve(["tiny"], options);
  const url = await stallingProxy(node.http);
  const first = launch(["embed", "tiny", "texts.txt", "--url", url, ...flags], options);
  const done = () =>
    existsSync(at("texts.npy.resume")) && JSON.parse(readFileSync(at("texts.npy.resume"), "utf8")).done;
  await vi.waitUntil(() => done() === 1024 || first.child.exitCode !== null, { timeout: 50_000 });
  expect(first.child.exitCode, first.output.stderr).toBeNull();
  expect((await run("tiny", "texts.txt")).stderr).toContain("another run is writing");
  first.child.kill("SIGKILL");
  await first.ended;
  appendFileSync(at("texts.npy.partial"), "half a row");

  expect(existsSync(at("texts.npy"))).toBe(false);
  expect((await run("tiny", "texts.txt")).stderr).toContain(message);
  await expectVectors("texts.npy");
});

test("a node prints a request that works, is found by its data directory, and runs the command as a job", async () => {
  const { at, options, run, expectVectors } = workspace();
  const node = await serve(["tiny"], options);
  const pasted = execSync(node.output.stdout.match(/curl .*/)[0], { stdio: "pipe" });
  expect(JSON.parse(pasted).data[0].embedding).toHaveLength(WIDTH);

  await run("owner/tiny", "texts.txt", "--data-dir", node.dataDir);
  await expectVectors("texts.npy");
  expect((await run("absent", "texts.txt", "-o", "b.npy", "--data-dir", node.dataDir)).stderr).toContain(
    "'absent' is not found",
  );

  const command = [
    process.execPath,
    join(import.meta.dirname, "../bin/pollen.js"),
    "embed",
    "tiny",
    at("texts.txt"),
    "-o",
    at("job.npy"),
    "--node",
  ];
  expect(
    await pollen(["job", "submit", "--follow", "--data-dir", node.dataDir, "--", ...command]),
  ).toMatchObject({ code: 0 });
  await expectVectors("job.npy");
});

test("a node without the model embeds the file on its swarm", { timeout: 240_000 }, async () => {
  const { options, run, expectVectors } = workspace();
  const founder = await serve(["tiny"], options);
  const invite = (await pollen(["invite", "--data-dir", founder.dataDir])).stdout.trim();
  await serve(["tiny", "--join", invite], options);
  const door = await serve(["--join", invite]);
  const replicas = async () => {
    const { swarm } = await (await fetch(`${door.http}/pollen/status`)).json();
    return swarm.models.find(({ name }) => name === "tiny")?.replicas ?? [];
  };
  await vi.waitUntil(async () => (await replicas()).length === 2, { timeout: 60_000 });

  expect(await run("tiny", "texts.txt", "--data-dir", door.dataDir)).toMatchObject({ code: 0 });
  await expectVectors("texts.npy");
  expect((await replicas()).reduce((sum, { requests }) => sum + requests, 0)).toBeGreaterThanOrEqual(5);
});

test("mistakes end with one line before any work", async () => {
  const { at, run } = workspace();
  writeTinyModel(at("mood"), { labels: ["sad", "glad"] });
  writeFileSync(at("a.jsonl"), '"a"\nbroken');
  const cases = [
    [["tiny", "absent.txt"], "absent.txt is not a file"],
    [["tiny", "/dev/stdin"], "save it to a file first"],
    [["tiny", "texts.txt", "-o", "out.csv"], "must end in .npy or .jsonl"],
    [["tiny", "a.jsonl", "-o", "a.jsonl"], "would replace the input"],
    [["tiny", "a.jsonl"], "line 2 of a.jsonl"],
    [["mood", "texts.txt"], "for classification, not for embedding"],
  ];
  for (const [args, message] of cases) {
    expect(await run(...args)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`^error: .*${message}.*\n$`),
    });
  }
});
