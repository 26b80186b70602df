import { join } from "node:path";
import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import { onTestFinished } from "vitest";
import { LanguageModel } from "../../src/generation/index.js";
import { scratch } from "../harness.js";
import { writeTinyDecoder } from "./tiny-decoder.js";

export function openTiny({ config, seed, ...options } = {}) {
  const folder = writeTinyDecoder(join(scratch(), "tiny"), { config, seed });
  return LanguageModel.open(folder, { graphDirectory: scratch(), ...options });
}

export async function loadSpan(model, layers) {
  const span = await model.loadSpan(layers);
  onTestFinished(() => span.stop());
  return span;
}

export async function loadTiny(settings) {
  const model = await openTiny(settings);
  const span = await loadSpan(model);
  span.dependent = await model.generator(span);
  return { span, generator: span.dependent };
}

export const promptOf = (text) => ({ text_input: fromValues("BYTES", [1], [text]) });

/** The whole of a greedy answer, with the parameters of its last response. */
export async function write(generator, prompt, parameters = {}, request = {}) {
  let answer = { text: "" };
  const settings = { temperature: 0, max_tokens: 40, ...parameters };
  for await (const response of generator.stream({
    inputs: promptOf(prompt),
    parameters: settings,
    ...request,
  }))
    answer = { ...response.parameters, text: answer.text + toValues(response.outputs.text_output)[0] };
  return answer;
}

export function step(span, id, position, ids, parameters = {}) {
  return span.infer({
    inputs: { input_ids: fromValues("INT32", [ids.length], ids) },
    parameters: { position, predictions: 1, logits: true, ...parameters },
    sequence: { id, start: position === 0, end: false },
  });
}
