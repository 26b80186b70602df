import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { expect, onTestFinished, test, vi } from "vitest";
import { writeTinyModel } from "../../../packages/text-models/test/tiny-model.js";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

const SLOW = { timeout: 240_000 };
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });
const run = async (node, ...args) => (await pollen([...args, "--data-dir", node.dataDir])).stdout.trim();
const status = async (node) => (await fetch(`${node.http}/pollen/status`)).json();
const post = async (url, body) =>
  (
    await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    })
  ).json();

const clockAhead = (seconds) => ({
  NODE_OPTIONS: `--import data:text/javascript,const{now}=Date;Date.now=()=>now()+${seconds}e3`,
});

function addSub(url) {
  const client = new ModelClient(url, "add_sub");
  onTestFinished(() => client.close());
  return async (value, parameters) => {
    const response = await client.infer({ a: [[value]], b: [[1]] }, { parameters });
    expect(response.outputs.add.data[0]).toBe(value + 1);
    return response.parameters;
  };
}

test(
  "a node without the model answers for it, a second copy takes a share, and a kill fails nothing",
  SLOW,
  async () => {
    const a = await serve([exampleModels]);
    const invited = await pollen(["invite", "--data-dir", a.dataDir]);
    expect(invited.stderr).toContain("--p2p-host");
    const invite = invited.stdout.trim();
    const b = await serve(["--join", invite]);
    const doors = [addSub(b.http), addSub(b.grpc)];
    for (const call of doors) await call(1);
    expect(await post(`${b.http}/v2/repository/index`, {})).toMatchObject([
      { name: "add_sub", state: "READY" },
    ]);

    const c = await serve([exampleModels, "--join", invite]);
    let running = true;
    const load = Promise.all(
      Array.from({ length: 8 }, async (_, caller) => {
        for (let value = caller; running; value += 8) await doors[caller % 2](value);
      }),
    );
    const answered = async (node) => (await status(node)).models[0].requests;
    const keepsAnswering = async (node) => {
      const goal = (await answered(node)) + 16;
      await Promise.race([load, eventually(async () => expect(await answered(node)).toBeGreaterThan(goal))]);
    };
    await Promise.all([keepsAnswering(a), keepsAnswering(c)]);
    a.child.kill("SIGKILL");
    await a.ended;
    await keepsAnswering(c);

    await keepsAnswering(await serve([exampleModels], { dataDir: a.dataDir }));
    c.child.kill("SIGTERM");
    expect((await c.ended).code).toBe(0);
    running = false;
    await load;
    expect(await run(b, "status")).toMatch(/member of a private swarm.*connected, founder .* add_sub/s);
  },
);

test("dust is earned by serving, granted by the operator, and bid within the budget", SLOW, async () => {
  const a = await serve([exampleModels]);
  const b = await serve(["--join", await run(a, "invite"), "--dust-budget", "5"]);
  const [idOfA, idOfB] = await Promise.all([a, b].map(async (node) => (await status(node)).swarm.peerId));
  const call = addSub(b.http);
  expect(await call(1, { dust: 2 })).toEqual({ dust_charged: 0 });
  expect(await run(a, "dust", "grant", idOfB.slice(-8), "100")).toBe(`${idOfB} has 100 dust here`);
  expect(await call(1, { dust: 2 })).toEqual({ dust_charged: 2 });
  const { dust_charged: rest } = await call(1, { dust: 50 });
  expect(rest).toBeGreaterThanOrEqual(3);
  expect(rest).toBeLessThanOrEqual(5);
  await expect(call(1, { dust: "much" })).rejects.toThrow("must be a number");

  expect(await run(b, "dust", "balance")).toMatch(new RegExp(`${idOfA} +3 +0 +3 `));
  const metrics = await (await fetch(a.metrics)).text();
  expect(metrics).toContain('pollen_swarm_peers{state="connected"} 1');
  expect(Number(metrics.match(/pollen_dust_balance\{.*\} (.*)/)[1])).toBeCloseTo(98 - rest);
  // The inference port has no operator's routes, and the dashboard's need its token.
  for (const [url, code] of [
    [a.http, 404],
    [a.dashboard.url, 401],
  ]) {
    expect((await fetch(`${url}/pollen/dust/grant`, { method: "POST" })).status).toBe(code);
  }
});

test(
  "a text model answers OpenAI's route on another node, and its copies are matched by content",
  SLOW,
  async () => {
    const folder = scratch();
    for (const copy of ["a", "b"]) writeTinyModel(join(folder, copy, "tiny"));
    const start = (copy, ...flags) =>
      serve([join(folder, copy, "tiny"), ...flags], {
        env: { HF_ASSETS_CACHE: join(folder, copy, "graphs") },
      });
    const a = await start("a");
    const invite = await run(a, "invite");
    const b = await serve(["--join", invite, "--dust-budget", "100"]);
    const embed = (node, dust) =>
      post(`${node.http}/v1/embeddings`, { model: "tiny", input: ["a b", "b"], dust });
    const direct = await embed(a);
    expect(direct.data).toHaveLength(2);
    await eventually(async () => expect(await embed(b)).toEqual(direct));
    await run(a, "dust", "grant", (await status(b)).swarm.peerId, "10");
    expect(await embed(b, 3)).toEqual(direct);
    expect((await status(a)).dust.accounts).toMatchObject([{ spent: 3 }]);

    await Promise.all([start("b", "--join", invite), start("a", "--join", invite, "--pooling", "max")]);
    await eventually(async () => {
      const models = (await status(b)).swarm.models.filter(({ name }) => /^tiny($|@)/.test(name));
      expect(models.map(({ name, replicas }) => [name.length, replicas.length])).toEqual([
        [4, 2],
        [13, 1],
      ]);
    });
  },
);

function writeRepository(vocabulary, replicaKey) {
  const folder = scratch();
  const module = (parameters) => ({
    "1/model.mjs": "export default ({ x }) => ({ y: x });",
    "config.pbtxt": `input { name: "x" data_type: TYPE_FP32 dims: 1 } output { name: "y" data_type: TYPE_FP32 dims: 1 } ${parameters}`,
  });
  const models = {
    words: {
      "1/vocab.txt": `[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n${vocabulary}\n`,
      "config.pbtxt": 'backend: "tokenizer"',
    },
    plain: module(""),
    keyed: module(`parameters { key: "replica_key" value { string_value: "${replicaKey}" } }`),
  };
  for (const [name, files] of Object.entries(models)) {
    mkdirSync(join(folder, name, "1"), { recursive: true });
    for (const [path, text] of Object.entries(files)) writeFileSync(join(folder, name, path), text);
  }
  return folder;
}

test("tokenizers are matched by content, and modules only by a replica_key", SLOW, async () => {
  const a = await serve([writeRepository("cat", "v1")]);
  const invite = await run(a, "invite");
  await Promise.all(
    [writeRepository("cat", "v1"), writeRepository("dog", "v2")].map((folder) =>
      serve([folder, "--join", invite]),
    ),
  );
  await eventually(async () => {
    const { models } = (await status(a)).swarm;
    const listed = models.map(({ name, replicas }) => `${name.replace(/@.*/, "@")} ${replicas.length}`);
    expect(listed.sort()).toEqual([
      "keyed 2",
      "keyed@ 1",
      "plain 1",
      "plain@ 1",
      "plain@ 1",
      "words 2",
      "words@ 1",
    ]);
  });
});

test("a removed peer is out, and a failed join says why", SLOW, async () => {
  const a = await serve([exampleModels]);
  const invite = await run(a, "invite", "--uses", "1");
  const first = await serve(["--join", invite], { env: clockAhead(10) });
  first.child.kill("SIGTERM");
  await first.ended;
  // A service manager restarts a node with the same line, whose invite is used up by then.
  const b = await serve(["--join", invite], { dataDir: first.dataDir, env: clockAhead(10) });
  const call = addSub(b.http);
  await call(1);
  const [{ id }] = JSON.parse(await run(a, "peer", "list", "--json"));
  expect(await run(a, "peer", "remove", id)).toBe(`removed ${id}`);
  await eventually(() => expect(call(1)).rejects.toThrow(/can be reached|not found/));

  const failure = async (line, env) => {
    const { code, stderr } = await pollen(["serve", "--join", line, "--data-dir", scratch()], { env });
    expect(code).toBe(1);
    return stderr;
  };
  const fresh = await run(a, "invite");
  expect(await failure(invite)).toMatch(/refused/);
  expect(await failure(fresh, clockAhead(3600))).toMatch(/clock/);
  a.child.kill("SIGTERM");
  expect((await a.ended).code).toBe(0);
  expect(await failure(fresh)).toMatch(/reach/);
});
