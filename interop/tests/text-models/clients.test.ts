import { embed, loadTextModel } from "@pollen-ml/text-models";
import { Validator } from "@seriousme/openapi-schema-validator";
import OpenAI from "openai";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type RunningPollen, startPollen } from "../../support/pollen.js";
import { cosine, MINILM, runPython } from "./support.js";

const NAME = "all-MiniLM-L6-v2";
const TEXTS = ["Bees carry pollen.", "", "蜜蜂が花粉を運ぶ 🐝"];
let node: RunningPollen;
let expected: readonly Float32Array[];

beforeAll(async () => {
  node = await startPollen([MINILM, "cross-encoder/ms-marco-MiniLM-L6-v2"]);
  const model = await loadTextModel(MINILM);
  expected = (await embed(model, TEXTS)).vectors;
  await model.stop();
});

afterAll(() => node.stop());

function expectVectors(vectors) {
  expect(vectors.map((vector, row) => cosine(vector, expected[row]))).toEqual(
    TEXTS.map(() => expect.closeTo(1, 6)),
  );
}

test("Python's openai gets embeddings, the models and typed errors", () => {
  expectVectors(JSON.parse(runPython("transformers", "clients.py", ["openai", node.http, NAME, ...TEXTS])));
});

test.each(["http", "grpc"])("tritonclient sends text over %s", (protocol) => {
  expectVectors(JSON.parse(runPython("triton", "clients.py", [protocol, node[protocol], NAME, ...TEXTS])));
});

test("Node's openai gets embeddings in both encodings, by name or by hub id", async () => {
  const { embeddings, models } = new OpenAI({ baseURL: `http://${node.http}/v1`, apiKey: "unused" });
  for (const request of [{ model: NAME }, { model: MINILM, encoding_format: "float" }]) {
    expectVectors(
      (await embeddings.create({ ...request, input: TEXTS })).data.map(({ embedding }) => embedding),
    );
  }
  const short = await embeddings.create({ model: NAME, input: [7592, 2088], dimensions: 8 });
  expect(short).toMatchObject({ data: [{ embedding: { length: 8 } }], usage: { prompt_tokens: 4 } });
  expect((await models.retrieve(NAME)).id).toBe(NAME);
  await expect(embeddings.create({ model: NAME, input: [] })).rejects.toMatchObject({
    status: 400,
    param: "input",
  });
});

test("the OpenAPI document is valid", async () => {
  const document = await (await fetch(`http://${node.http}/openapi.json`)).json();
  expect(await new Validator().validate(document)).toEqual({ valid: true });
});
