import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ModelRegistry } from "@pollen-ml/model-runtime";
import fastify from "fastify";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { embed, loadTextModels, score, textRoutes } from "../src/index.js";
import { near } from "./harness.js";
import { VOCABULARY, WIDTH, writeTinyModel } from "./tiny-model.js";

const folder = mkdtempSync(join(tmpdir(), "text-routes-"));
const registry = new ModelRegistry();
const app = fastify().register(textRoutes(registry));
const LONG = "a ".repeat(500_000);
let openApi = null;

beforeAll(async () => {
  const models = {
    embedder: {},
    reranker: { labels: ["relevance"] },
    mood: { labels: ["sad", "glad"] },
    topic: { labels: ["a", "b", "c"] },
  };
  for (const [name, settings] of Object.entries(models)) {
    await registry.add(
      ...(await loadTextModels(writeTinyModel(join(folder, name), settings), { graphDirectory: folder })),
    );
  }
  openApi = (await app.inject("/openapi.json")).json();
});

afterAll(async () => {
  await registry.stop();
  rmSync(folder, { recursive: true });
});

/** Sends a body as `curl -d` does, and holds the reply to the OpenAPI document. */
async function post(url, body) {
  const payload = typeof body === "string" ? body : JSON.stringify(body);
  const response = await app.inject({
    method: "POST",
    url,
    payload,
    headers: { "content-type": "application/x-www-form-urlencoded" },
  });
  const { responses } = openApi.paths[url.split("?")[0]].post;
  z.fromJSONSchema(
    (responses[response.statusCode] ?? responses.default).content["application/json"].schema,
  ).parse(response.json());
  return { status: response.statusCode, body: response.json(), headers: response.headers };
}

const vectorOf = async (text, options) =>
  Array.from((await embed(registry.get("embedder"), [text], options)).vectors[0]);

test("/v1/embeddings takes a string, strings or token ids, and counts tokens", async () => {
  const id = VOCABULARY.indexOf("a");
  const data = [{ object: "embedding", index: 0, embedding: near(await vectorOf("a", { normalize: true })) }];
  for (const input of ["a", ["a"], [id], [[id]]]) {
    const { body } = await post("/v1/embeddings", {
      input,
      model: "owner/embedder",
      dimensions: null,
      user: "x",
    });
    expect(body).toEqual({
      object: "list",
      model: "embedder",
      data,
      usage: { prompt_tokens: 3, total_tokens: 3 },
    });
  }
});

test("/v1/embeddings shortens, then normalises, and encodes base64", async () => {
  const { body } = await post("/v1/embeddings", {
    input: ["b", "a"],
    dimensions: 3,
    encoding_format: "base64",
  });
  const full = (await vectorOf("a")).slice(0, 3);
  const decoded = new Float32Array(new Uint8Array(Buffer.from(body.data[1].embedding, "base64")).buffer);
  expect([...decoded]).toEqual(near(full.map((value) => value / Math.hypot(...full))));
});

test("2,048 inputs, among them empty, huge and ill-formed ones, come back in order with cuts shown", async () => {
  const input = ["", LONG, "\ud800", "蜜蜂 пчела", ...Array.from({ length: 2044 }, (_, i) => `${i}`)];
  const { body, headers } = await post("/v1/embeddings", { input });
  expect(body.data.filter(({ truncated }) => truncated).map(({ index }) => index)).toEqual([1]);
  expect(headers).toMatchObject({ "x-truncated-count": "1", "x-truncated-indices": "1" });
  for (const index of [0, 1, 2, 3, 1000, 2047]) {
    expect(body.data[index].embedding).toEqual(near(await vectorOf(input[index], { normalize: true })));
  }
});

test.each([
  [{ input: [] }, 400, "input", "expected a string, 1 to 2048 strings"],
  [{ input: new Array(2049).fill("a") }, 400, "input", "2048"],
  [{ input: ["a", 1] }, 400, "input", "expected a string"],
  [{ input: "a", encoding_format: "hex" }, 400, "encoding_format", "base64"],
  [{ input: [99999] }, 400, null, "token id 99999"],
  [{ input: "a", model: "absent" }, 404, null, "the models that fit are [embedder]"],
  [{ input: "a", model: "mood" }, 400, null, "is for classification"],
  ["{", 400, null, "not JSON"],
  [`"${"a".repeat(2 ** 26)}"`, 413, null, "too large"],
])("/v1/embeddings refuses in OpenAI's shape (%#)", async (request, status, param, message) => {
  const error = { type: "invalid_request_error", param, message: expect.stringContaining(message) };
  expect(await post("/v1/embeddings", request)).toMatchObject({ status, body: { error } });
});

test("/v1/models lists the text models", async () => {
  const { data } = (await app.inject("/v1/models")).json();
  expect(data.map(({ id, task }) => `${id} ${task}`)).toEqual([
    "embedder embedding",
    "reranker reranking",
    "mood classification",
    "topic classification",
  ]);
  expect((await app.inject("/v1/models/mood")).json()).toEqual(data[2]);
});

test("/embed normalises unless told not to, and refuses long text on request", async () => {
  expect((await post("/embed", { inputs: "a", normalize: false })).body).toEqual([near(await vectorOf("a"))]);
  const { body, headers } = await post("/embed", { inputs: ["a", LONG], truncation_direction: "Left" });
  expect([body[0].length, Math.hypot(...body[0]), headers["x-truncated-indices"]]).toEqual([
    WIDTH,
    expect.closeTo(1),
    "1",
  ]);
  expect(await post("/embed", { inputs: LONG, truncate: false })).toMatchObject({
    status: 413,
    body: { error_type: "Validation" },
  });
  expect((await post("/embed", { inputs: 1 })).status).toBe(422);
});

test("/rerank sorts by score", async () => {
  const texts = ["one", "two", "three", LONG];
  const { logits } = await score(
    registry.get("reranker"),
    texts.map((text) => ["q", text]),
  );
  const order = [0, 1, 2, 3].sort((a, b) => logits[b][0] - logits[a][0]);
  const { body } = await post("/rerank", { query: "q", texts });
  expect(body).toEqual(
    order.map((index) => ({
      index,
      score: expect.closeTo(1 / (1 + Math.exp(-logits[index][0])), 5),
      truncated: index === 3 || undefined,
    })),
  );
  const raw = await post("/rerank", { query: "q", texts: ["two"], raw_scores: true, return_text: true });
  expect(raw.body).toEqual([{ index: 0, score: expect.closeTo(logits[1][0], 4), text: "two" }]);
});

test("/predict takes a text, a pair or a batch, and needs a name when several models fit", async () => {
  expect((await post("/predict", { inputs: "a" })).body.error).toContain("set 'model' to one of:");
  const predict = async (inputs) => (await post("/predict?model=mood", { inputs })).body;
  const [single, pair] = [await predict("a"), await predict(["a", "b"])];
  expect(single.map(({ label }) => label).sort()).toEqual(["glad", "sad"]);
  expect(single[0].score).toBeGreaterThan(single[1].score);
  expect(pair).not.toEqual(single);
  expect([await predict([["a"]]), await predict([["a", "b"]])]).toEqual([[single], [pair]]);
  expect((await predict(["a", "b", "c"])).error).toContain("write a batch as");
});

test("/tokenize gives byte offsets, and /decode undoes it", async () => {
  const [tokens] = (await post("/tokenize", { inputs: "É ab" })).body;
  expect(tokens.map(({ text, special, start, stop }) => [text, special, start, stop])).toEqual([
    ["[CLS]", true, null, null],
    ["É", false, 0, 2],
    ["a", false, 3, 4],
    ["b", false, 4, 5],
    ["[SEP]", true, null, null],
  ]);
  const ids = tokens.map(({ id }) => id);
  expect((await post("/decode", { ids })).body).toEqual(["e ab"]);
  expect((await post("/decode", { ids: [ids], skip_special_tokens: false })).body).toEqual([
    "[CLS] e ab [SEP]",
  ]);
});

test("a model known only by its interface, as one on another node is, serves the routes", async () => {
  const local = registry.get("topic");
  await registry.add({
    info: { ...local.info, name: "far" },
    statistics: local.statistics,
    infer: (request) => local.infer(request),
    stop: async () => {},
  });
  const ask = (url, model) => post(url, { inputs: "a", model });
  expect((await ask("/predict", "far")).body).toEqual((await ask("/predict", "topic")).body);
  expect(await ask("/tokenize", "far")).toMatchObject({ status: 501 });
});
