import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { writeTinyDecoder } from "../../../packages/text-models/test/generation/tiny-decoder.js";
import { pollen, scratch, serve } from "./harness.js";

function tinyModel(config) {
  return {
    folder: writeTinyDecoder(join(scratch(), "tiny"), { config }),
    env: { HF_ASSETS_CACHE: scratch() },
  };
}

const run = ({ dataDir }, args, options) => pollen([...args, "--data-dir", dataDir], options);
const CHAT = ["chat", "--temperature", "0", "--max-tokens", "20"];

test("pollen chat answers its arguments or its standard input", async () => {
  const { folder, env } = tinyModel();
  const node = await serve([folder, "--precision", "int4"], { env });
  const { stdout, stderr } = await run(node, [...CHAT, "hello", "there"]);
  expect([stdout.length, stderr]).toEqual([21, "warning: the answer was cut at its token limit\n"]);
  const piped = await run(node, [...CHAT, "--json"], { input: "\ufeffhello there\r\n" });
  expect(JSON.parse(piped.stdout)).toMatchObject({
    content: stdout.slice(0, -1),
    usage: { completion_tokens: 20 },
  });
  expect(await run(node, ["chat", "--model", "other", "hi"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*no model 'other'.*\[tiny\]\n$/),
  });
});

test("missing layers are named until a node with --blocks auto takes them", async () => {
  const { folder, env } = tinyModel();
  const [whole, first] = await Promise.all([
    serve([folder], { env }),
    serve([folder, "--blocks", "0:1"], { env }),
  ]);
  expect((await run(first, [...CHAT, "hello"])).stderr).toContain("no peer serves layers 1:4 of 'tiny'");
  expect((await run(first, ["status"])).stdout).toContain("tiny: layers 0:1 are served, and 1:4 are missing");

  const invite = (await run(first, ["invite"])).stdout.trim();
  const second = await serve([folder, "--blocks", "auto", "--join", invite], { env });
  const status = async () => JSON.parse((await run(first, ["status", "--json"])).stdout).languageModels;
  await vi.waitFor(
    async () => expect(await status()).toMatchObject([{ served: "0:1, 1:4", missing: "" }]),
    30_000,
  );
  const [expected, ...answers] = await Promise.all(
    [whole, first, second].map((node) => run(node, [...CHAT, "hello"])),
  );
  expect(expected.code).toBe(0);
  expect(answers).toEqual([expected, expected]);

  second.child.kill("SIGKILL");
  await vi.waitFor(async () => expect(await status()).toMatchObject([{ missing: "1:4" }]), 30_000);
  const third = await serve([folder, "--blocks", "auto", "--join", invite], { env });
  await vi.waitFor(async () => expect(await run(third, [...CHAT, "hello"])).toEqual(expected), 30_000);
}, 120_000);

test.each([
  [{}, ["--blocks", "3:1"], /Expected FROM:TO/],
  [{}, ["--blocks", "2:9"], /'tiny' has layers 0:4/],
  [{ intermediate_size: 8192 }, ["--blocks", "auto", "--blocks-memory", "1"], /fits in 1 MiB/],
  [{ model_type: "gpt2" }, [], /model_type 'gpt2'/],
])("serving %o with %o fails with the cause", async (config, flags, cause) => {
  const { folder, env } = tinyModel(config);
  const { code, stderr } = await run({ dataDir: scratch() }, ["serve", folder, ...flags], { env });
  expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
});
