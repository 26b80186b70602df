import { Tokenizer } from "@pollen-ml/tokenizers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compareWithHuggingFace } from "./hugging-face.js";
import { randomPipelines } from "./random-pipelines.js";
import { awkwardInput } from "./texts.js";

const PIPELINES = 600;
const INPUTS_EACH = 30;

/** Upstream picks by hash order between added tokens that normalize to the same text, and matches an empty one anywhere. */
function withDistinctAddedTokens(json) {
  const tokenizer = Tokenizer.fromJSON(json);
  const texts = json.added_tokens.map((token) => tokenizer.normalize(token.content));
  const isDistinct = (_, index) => texts[index] !== "" && texts.indexOf(texts[index]) === index;
  return { ...json, added_tokens: json.added_tokens.filter(isDistinct) };
}

test("random pipelines give Hugging Face's results on random text", async () => {
  const t5 = (await Tokenizer.fromPretrained("google-t5/t5-small")).toJSON();
  const pipelines = await randomPipelines(PIPELINES, t5.normalizer.precompiled_charsmap);
  const inputs = fc.sample(fc.noBias(awkwardInput), PIPELINES * INPUTS_EACH);
  const jobs = pipelines.map((json, index) => ({
    definition: JSON.stringify(withDistinctAddedTokens(json)),
    inputs: inputs.slice(index * INPUTS_EACH, (index + 1) * INPUTS_EACH),
    addSpecialTokens: index % 4 !== 0,
    encodeSpecialTokens: index % 5 === 0,
    // Without a post-processor, upstream loses the sequence ids of a pair's overflow.
    ignoring: json.post_processor ? [] : [".overflowing.sequenceIds"],
  }));

  const { compared, differences } = compareWithHuggingFace(jobs);

  expect(differences).toEqual([]);
  expect(compared).toBeGreaterThan(0.7 * inputs.length);
});
