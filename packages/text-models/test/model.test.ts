import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";
import { expect, test } from "vitest";
import { embed, score, vectorJson } from "../src/index.js";
import { load, loadBoth, near, tinyFolder } from "./harness.js";
import { MAX_LENGTH, VOCABULARY, WIDTH } from "./tiny-model.js";

const lists = (vectors) => vectors.map((vector) => Array.from(vector));
const alone = async (model, input, options) => (await embed(model, [input], options)).vectors[0];
const idsOf = (...tokens) => tokens.map((token) => VOCABULARY.indexOf(token));
const ROOM = MAX_LENGTH - 2;

test("a text's vector does not depend on what shares its request or its batch", async () => {
  const model = await load(tinyFolder());
  const requests = fc.array(
    fc.array(fc.string({ maxLength: 50, size: "max" }), { minLength: 1, maxLength: 30, size: "max" }),
    { maxLength: 4 },
  );
  await fc.assert(
    fc.asyncProperty(requests, async (batches) => {
      const together = await Promise.all(batches.map((texts) => embed(model, texts)));
      const expected = [];
      for (const text of batches.flat()) expected.push(near(await alone(model, text)));
      expect(lists(together.flatMap(({ vectors }) => vectors))).toEqual(expected);
    }),
    { numRuns: 15 },
  );
});

test("the tensor-level twin gives the token vectors, and a row with no mask sees no other row", async () => {
  const [model, twin] = await loadBoth(tinyFolder());
  expect(twin.info.name).toBe("tiny-tensors");
  const run = async (first) => {
    const tensor = (...values) => fromValues("INT64", [2, 3], values);
    const inputs = {
      input_ids: tensor(...idsOf("[CLS]", first, "[SEP]"), 7, 8, 9),
      attention_mask: tensor(1, 1, 1, 0, 0, 0),
      token_type_ids: tensor(0, 0, 0, 0, 0, 0),
    };
    return toValues((await twin.infer({ inputs })).outputs.last_hidden_state);
  };
  const hidden = await run("a");
  const mean = Array.from(
    { length: WIDTH },
    (_, i) => (hidden[i] + hidden[WIDTH + i] + hidden[2 * WIDTH + i]) / 3,
  );
  expect(mean).toEqual(near(await alone(model, "a")));
  expect((await run("b")).slice(3 * WIDTH)).toEqual(near(hidden.slice(3 * WIDTH)));
});

test("long text is cut at the chosen end and marked, or refused", async () => {
  const model = await load(tinyFolder());
  const huge = `${"a ".repeat(250_000)}${"b ".repeat(250_000)}`;
  const { vectors, truncated, tokenCount } = await embed(model, [
    "a ".repeat(ROOM),
    huge,
    `${" ".repeat(5000)}${huge}`,
  ]);
  expect([truncated, tokenCount]).toEqual([[false, true, true], 3 * MAX_LENGTH]);
  expect(lists(vectors.slice(1))).toEqual([near(vectors[0]), near(vectors[0])]);
  expect([...(await alone(model, huge, { truncation_direction: "left" }))]).toEqual(
    near(await alone(model, "b ".repeat(ROOM))),
  );
  await expect(embed(model, ["a", huge], { truncate: false })).rejects.toThrow(
    "input 1 has more than the model's 32 tokens",
  );
});

test("the longer text of a pair gives way", async () => {
  const model = await load(tinyFolder({ labels: ["relevance"] }));
  const pair = (first, second) => ["a ".repeat(first), "b ".repeat(second)];
  const cut = await score(model, [pair(3, 5000), pair(5000, 3), pair(4000, 5000), pair(5000, 4000)]);
  const fitted = await score(model, [pair(3, 26), pair(26, 3), pair(14, 15), pair(15, 14)]);
  expect(lists(cut.logits)).toEqual(fitted.logits.map(near));
  expect([cut.truncated.every(Boolean), fitted.truncated.some(Boolean)]).toEqual([true, false]);
});

test("token ids mean the same with or without the special tokens", async () => {
  const model = await load(tinyFolder());
  const expected = near(await alone(model, "a b"));
  expect(lists((await embed(model, [idsOf("a", "b"), idsOf("[CLS]", "a", "b", "[SEP]")])).vectors)).toEqual([
    expected,
    expected,
  ]);
});

test("bad input fails alone, with its cause", async () => {
  const model = await load(tinyFolder());
  const bytes = (...values) => fromValues("BYTES", [1, 1], [Uint8Array.from(values)]);
  const failures = [
    [model.infer({ inputs: { text: bytes(255) } }), "input 0 is not UTF-8"],
    [model.infer({ inputs: { token_ids: bytes(1, 0, 0) } }), "not a list of int32"],
    [model.infer({ inputs: {} }), "either the input 'text' or"],
    [
      model.infer({ inputs: { text: bytes() }, parameters: { truncate: "no" } }),
      "'truncate' in the parameters",
    ],
    [embed(model, [[5], [9999]]), "input 1 has the token id 9999"],
    [embed(model, ["a"], { dimensions: 17 }), "vectors have 16"],
    [embed(model, ["a"], { prompt_name: "query" }), "no prompt 'query'"],
    [embed(model, new Array(2049).fill("a")), "from 1 to 2048"],
  ].map(([call, message]) => expect(call).rejects.toThrow(message));
  expect(await alone(model, "a")).toHaveLength(WIDTH);
  await Promise.all(failures);
});

test("a classifier gives scores, logits and the best label", async () => {
  const labels = ["low", "mid", "high"];
  const inputs = { text: fromValues("BYTES", [1, 1], ["abc"]) };
  const { outputs } = await (await load(tinyFolder({ labels }))).infer({ inputs });
  const logits = toValues(outputs.logits);
  const total = logits.reduce((sum, logit) => sum + Math.exp(logit), 0);
  expect(toValues(outputs.scores)).toEqual(near(logits.map((logit) => Math.exp(logit) / total)));
  expect(toValues(outputs.label)).toEqual([labels[logits.indexOf(Math.max(...logits))]]);
});

test("any vector reads back from its JSON as the same float32 values", () => {
  const floats = fc.oneof(
    fc.float({ noNaN: true, noDefaultInfinity: true }),
    fc.double({ min: -6, max: 0, noNaN: true }).map((power) => -(10 ** power)),
  );
  fc.assert(
    fc.property(fc.array(floats), (values) => {
      const vector = Float32Array.from([...values, 0.1, 0.01, 1e-4], (value) => value + 0 || 0);
      expect(Float32Array.from(JSON.parse(vectorJson(vector)))).toEqual(vector);
    }),
    { numRuns: 2000 },
  );
});
