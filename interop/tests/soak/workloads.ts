// One request of each kind. A wrong answer throws an AssertionError, and a failed request anything else.
import assert from "node:assert/strict";
import { Tensor } from "@pollen-ml/tensor-serialization";
import type { ModelClient } from "@pollen-ml/triton-bridge";
import type { Random } from "../../support/random.js";

export const TEXTS = "bees carry pollen from one flower to the next and back home again"
  .split(" ")
  .map((_, index, words) => words.slice(index, index + 1 + (index % 4)).join(" "));
const CHAT_TOKENS = 24;
const VECTOR_TOLERANCE = 1e-4;

/** What the idle swarm answered for each of `TEXTS`. */
export interface References {
  readonly vectors: readonly number[][];
  readonly answers: readonly string[];
}

export async function request(url: string, body?: object, token?: string): Promise<Response> {
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  });
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response;
}

/** Gives the dust that was charged. */
export async function checkSums(client: ModelClient, random: Random, dust = 0): Promise<number> {
  const shape = [1 + random.below(4), random.pick([1, 16, 16, 500, 40_000])];
  const [first, second] = [random.below(1e6), random.below(1e6)];
  const ramp = (start: number, step: number) => {
    const data = new Float32Array(shape[0] * shape[1]).map((_, index) => start + step * index);
    return new Tensor("FP32", shape, data);
  };
  const inputs = { a: ramp(first, 2), b: ramp(second, 1) };
  const { outputs, parameters } = await client.infer(inputs, { parameters: dust ? { dust } : undefined });
  assert.deepEqual({ ...outputs }, { add: ramp(first + second, 3), sub: ramp(first - second, 1) });
  const charged = Number(parameters?.dust_charged ?? 0);
  assert.equal(charged, dust, "the charge is not the bid");
  return charged;
}

export async function embed(node: string, input: readonly string[]): Promise<number[][]> {
  const { data } = await (await request(`${node}/v1/embeddings`, { model: "embedder", input })).json();
  return data.map(({ embedding }: { embedding: number[] }) => embedding);
}

export async function checkEmbeddings(node: string, random: Random, { vectors }: References): Promise<void> {
  const chosen = Array.from({ length: 1 + random.below(12) }, () => random.below(TEXTS.length));
  const texts = chosen.map((index) => TEXTS[index]);
  const actual = (await embed(node, texts)).flat();
  const expected = chosen.flatMap((index) => vectors[index]);
  const isClose = (value: number, at: number) => Math.abs(value - expected[at]) < VECTOR_TOLERANCE;
  assert(actual.length === expected.length && actual.every(isClose), `wrong vectors for [${texts}]`);
}

export async function chat(node: string, content: string, stream = false): Promise<string> {
  const messages = [{ role: "user", content }];
  const body = { model: "talker", messages, temperature: 0, max_tokens: CHAT_TOKENS, stream };
  const response = await request(`${node}/v1/chat/completions`, body);
  if (!stream) return (await response.json()).choices[0].message.content;
  const events = await response.text();
  if (events.includes('"error"') || !events.includes("data: [DONE]")) throw new Error(events.slice(-300));
  const chunks = Array.from(events.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));
  return chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("");
}

export async function checkChat(node: string, random: Random, { answers }: References): Promise<void> {
  const index = random.below(TEXTS.length);
  assert.equal(await chat(node, TEXTS[index], random.below(2) === 0), answers[index]);
}
