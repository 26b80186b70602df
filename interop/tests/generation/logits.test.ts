import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DustBroker } from "@pollen-ml/dust-broker";
import { LayerChain, SwarmClient } from "@pollen-ml/dust-client";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
import { fromSafetensors, fromValues } from "@pollen-ml/tensor-serialization";
import { LanguageModel } from "@pollen-ml/text-models/generation";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { SMOLLM, writeReferences } from "./support.js";

const TOLERANCE = 1e-3;
const PROMPT_CHUNK = 50;
const folder = mkdtempSync(join(tmpdir(), "pollen-logits-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const openSaved = (name) =>
  LanguageModel.open(join(folder, name), { graphDirectory: join(folder, `${name}-graphs`) });

async function loadSpan(model, from = 0, to = model.layerCount) {
  const span = await model.loadSpan({ from, to });
  onTestFinished(() => span.stop());
  return span;
}

async function startPeer(first) {
  const peer = await createPeer({ initialPeers: first?.addresses });
  onTestFinished(() => peer.stop());
  return { peer, dht: await createDht(peer) };
}

/** One span as it is, or several on a peer each. */
async function decoderOf(model, spans) {
  if (spans.length === 1) return loadSpan(model);
  const { peer, dht } = await startPeer(undefined);
  const client = await SwarmClient.start(peer, dht);
  onTestFinished(() => client.stop());
  for (const [from, to] of spans) {
    const span = await loadSpan(model, from, to);
    const server = await startPeer(peer);
    const broker = await DustBroker.start(server.peer, server.dht);
    onTestFinished(() => broker.stop());
    await broker.serve([span]);
  }
  await vi.waitUntil(() => client.routes.length === spans.length, 30_000);
  return new LayerChain(model.decoderInfo, { swarm: () => ({ peer, routes: client.routes }) });
}

/** Feeds the prompt in chunks, and then each token that the decoder chooses. */
async function expectSameAsTransformers(decoder, name) {
  const { prompt, answer, logits } = fromSafetensors(
    readFileSync(join(folder, `${name}.safetensors`)),
  ).tensors;
  const tokens = [...prompt.data];
  const [rows, vocabulary] = logits.shape;
  let worst = 0;
  for (let position = 0; position < rows; ) {
    const ids = tokens.slice(position, position + PROMPT_CHUNK);
    const { outputs } = await decoder.infer({
      inputs: { input_ids: fromValues("INT32", [ids.length], ids) },
      parameters: { position, predictions: ids.length, logits: true },
      sequence: { id: "test", start: position === 0, end: position + ids.length === rows },
    });
    expect(outputs.logits.shape).toEqual([ids.length, vocabulary]);
    for (let i = 0; i < outputs.logits.data.length; i++)
      worst = Math.max(worst, Math.abs(outputs.logits.data[i] - logits.data[position * vocabulary + i]));
    position += ids.length;
    if (position === tokens.length) tokens.push(outputs.tokens.data.at(-1));
  }
  expect(worst).toBeLessThan(TOLERANCE);
  expect(tokens.slice(prompt.data.length)).toEqual([...answer.data]);
}

const parseSpans = (text) => text.split(" ").map((span) => span.split(":").map(Number));

describe("SmolLM2", () => {
  beforeAll(() => writeReferences(folder, SMOLLM));

  test.each(["0:30", "0:15 15:30", "0:10 10:15 15:30"])(
    "matches transformers on layers %s",
    async (spans) => {
      await expectSameAsTransformers(
        await decoderOf(await LanguageModel.open(SMOLLM), parseSpans(spans)),
        "hub",
      );
    },
  );
});

describe("small models with random weights, in shards", () => {
  beforeAll(() => writeReferences(folder, "small"));

  const names = ["llama", "llama3", "linear-rope", "mistral", "qwen2", "smollm3"];
  const splits = ["0:4", "0:2 2:4", "0:2 1:3 3:4"];
  test.each(names.flatMap((name) => splits.map((spans) => [name, spans])))(
    "%s matches transformers on layers %s",
    async (name, spans) => {
      await expectSameAsTransformers(await decoderOf(await openSaved(name), parseSpans(spans)), name);
    },
  );
});

test("a span of over 2 GB matches transformers", async () => {
  await writeReferences(folder, "large");
  await expectSameAsTransformers(await loadSpan(await openSaved("large")), "large");
  const graphs = join(folder, "large-graphs");
  const sizes = readdirSync(graphs, { recursive: true }).map((path) => statSync(join(graphs, path)).size);
  expect(Math.max(...sizes)).toBeGreaterThan(2 ** 31);
});
