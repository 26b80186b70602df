import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { embed, loadTextModel, score } from "@pollen-ml/text-models";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { cosine, MINILM, runPython } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "text-models-"));
const local = (...names) => names.map((name) => join(folder, name));

const EMBEDDERS = [
  MINILM,
  "intfloat/e5-small-v2",
  ...local("bert-cls", "distilbert-prompted", "xlm-roberta-joined", "roberta-bare", "mpnet-bare"),
];
const RERANKERS = [
  "cross-encoder/ms-marco-MiniLM-L6-v2",
  ...local("distilbert-reranker", "xlm-roberta-reranker", "mpnet-reranker"),
];
const CLASSIFIERS = [
  "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
  ...local("bert-labels", "roberta-labels"),
];

const story = (words) =>
  Array.from(
    { length: words },
    (_, i) => ["bees", "carry", "pollen,", "uphill", `${i}`, "gladly."][(i * i + (i >> 3)) % 6],
  ).join(" ");
const TEXTS = [
  "",
  " ",
  "Bees",
  "A wonderful film, warm and funny.",
  "  The plot was dull;\tthe acting was worse.\n",
  "Ünïcödé naïve café — 蜜蜂が花粉を運ぶ。Пчёлы несут пыльцу. النحل 🐝 मधुमक्खी",
  "Text that spells [SEP], [MASK], <pad> and </s> in the middle",
  "a lone \ud83d surrogate",
  ...[9, 17, 20, 31, 60].map(story),
  story(200_000),
];
const PAIRS = [
  ...TEXTS.slice(1).map((text) => ["what do bees carry?", text]),
  [story(900), story(700)],
  [story(700), story(9000)],
  [story(900), "short"],
];

const expected = new Map();

beforeAll(() => {
  runPython("transformers", "make_models.py", [folder]);
  const wellFormed = (text) => text.toWellFormed();
  const jobs = [
    ...EMBEDDERS.map((model) => ["embed", model, TEXTS.map(wellFormed)]),
    ...RERANKERS.map((model) => ["rerank", model, PAIRS.map((pair) => pair.map(wellFormed))]),
    ...CLASSIFIERS.map((model) => ["classify", model, TEXTS.map(wellFormed)]),
  ];
  const answers = JSON.parse(runPython("transformers", "reference.py", [], jobs));
  for (const [index, [, model]] of jobs.entries()) expected.set(model, answers[index]);
});

afterAll(() => rmSync(folder, { recursive: true }));

async function load(model, options) {
  const loaded = await loadTextModel(model, { graphDirectory: join(folder, "graphs"), ...options });
  onTestFinished(() => loaded.stop());
  return loaded;
}

const leastCosine = (vectors, reference) =>
  Math.min(...reference.map((vector, row) => cosine(vector, vectors[row])));

/** The vectors from one request, and from concurrent requests of one text each. */
async function embedBothWays(model) {
  const apart = await Promise.all(TEXTS.map((text) => embed(model, [text])));
  return [(await embed(model, TEXTS)).vectors, apart.map(({ vectors }) => vectors[0])];
}

test.each(EMBEDDERS)("%s embeds as sentence-transformers does, whatever shares the batch", async (name) => {
  const reference = expected.get(name);
  for (const vectors of await embedBothWays(await load(name))) {
    expect(leastCosine(vectors, reference)).toBeGreaterThan(0.999999);
    for (const [row, vector] of vectors.entries())
      expect(Math.hypot(...vector)).toBeCloseTo(Math.hypot(...reference[row]), 3);
  }
});

test("a model's own ONNX file gives the same vectors, pooled by mean with a notice", async () => {
  // Without sentence-transformers' files its length is 512, so the longest text is cut elsewhere.
  const reference = expected.get(MINILM).slice(0, -1);
  const model = await load("Xenova/all-MiniLM-L6-v2");
  expect(model.description.notices).toEqual([expect.stringContaining("pooled by mean")]);
  for (const vectors of await embedBothWays(model))
    expect(leastCosine(vectors, reference)).toBeGreaterThan(0.999999);
});

test("int8 stays close to fp32, and does not depend on the batch", async () => {
  const [together, apart] = await embedBothWays(await load(MINILM, { precision: "int8" }));
  expect(leastCosine(together, expected.get(MINILM))).toBeGreaterThan(0.98);
  expect(leastCosine(together, expected.get(MINILM))).toBeLessThan(0.99999);
  expect(leastCosine(together, apart)).toBeGreaterThan(0.999);
});

test.each(RERANKERS)("%s scores as CrossEncoder does", async (name) => {
  const { logits } = await score(await load(name), PAIRS);
  expect(logits.map(([logit]) => logit)).toEqual(expected.get(name).map((logit) => expect.closeTo(logit, 3)));
});

test.each(CLASSIFIERS)("%s labels as transformers' pipeline does", async (name) => {
  const { labels, scores } = await score(await load(name), TEXTS);
  const ours = scores.map((row) => Object.fromEntries(labels.map((label, id) => [label, row[id]])));
  const theirs = expected
    .get(name)
    .map((row) => Object.fromEntries(row.map(({ label, score }) => [label, expect.closeTo(score, 3)])));
  expect(ours).toEqual(theirs);
});
