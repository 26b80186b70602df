import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { openRepository } from "@pollen-ml/hub";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { cacheDirectory, dataPath } from "../../support/paths.js";
import type { RunningPollen } from "../../support/pollen.js";
import { python } from "../../support/python.js";
import { SMOLLM } from "../../tests/generation/support.js";
import { Agent } from "../../tests/hivemind/agent.js";
import { keep } from "../swarm/support.js";

export interface Generation {
  readonly text: string;
  readonly count: number;
  /** Until the first token, and from it to the last. */
  readonly promptSeconds: number;
  readonly decodeSeconds: number;
}

export type Generate = (prompt: readonly number[], count: number) => Promise<Generation>;

export const PRECISIONS = ["fp32", "int8", "int4"] as const;
export const tokenizer = await Tokenizer.fromPretrained(SMOLLM);
const book = readFileSync(dataPath("text/big.txt"), "utf8");

/** Some tokens of `big.txt`, from a place that the index picks. */
export function passage(index: number, length: number): number[] {
  const start = book.indexOf("\n\n", 20_000 + index * 311_111) + 2;
  const text = book.slice(start, start + 10 * length).replace(/\s+/g, " ");
  return Array.from(tokenizer.encodeIds(text).subarray(0, length));
}

export const decodeRate = ({ count, decodeSeconds }: Generation) => (count - 1) / decodeSeconds;

/** Streams from a node's completions route. No request reuses another's cache. */
export function pollenAt(
  { http }: RunningPollen,
  settings: object = { ignore_eos: true, draft: false },
): Generate {
  return async (prompt, max_tokens) => {
    const streaming = { stream: true, stream_options: { include_usage: true } };
    const body = { prompt, max_tokens, temperature: 0, user: randomUUID(), ...streaming, ...settings };
    const began = performance.now();
    const call = request(`http://${http}/v1/completions`, { method: "POST" }).end(JSON.stringify(body));
    const [response] = (await once(call, "response")) as [IncomingMessage];
    const first = performance.now();
    let reply = "";
    response.setEncoding("utf8").on("data", (text) => {
      reply += text;
    });
    await once(response, "end");
    const decodeSeconds = (performance.now() - first) / 1000;
    if (!reply.endsWith("[DONE]\n\n")) throw new Error(reply);
    const events = Array.from(reply.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));
    const text = events.map(({ choices }) => choices[0]?.text ?? "").join("");
    return {
      text,
      count: events.at(-1).usage.completion_tokens,
      promptSeconds: (first - began) / 1000,
      decodeSeconds,
    };
  };
}

/** transformers, or llama.cpp at a precision. llama.cpp is compiled for this machine on first use. */
export async function startPeer(kind: "transformers" | (typeof PRECISIONS)[number]): Promise<Agent> {
  const repository = await openRepository(SMOLLM);
  for (const file of ["config.json", "model.safetensors"]) await repository.download(file);
  process.env.CMAKE_ARGS = "-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF";
  const interpreter = python(kind === "transformers" ? kind : "llama-cpp");
  const args = [join(import.meta.dirname, "peer.py"), kind, repository.folder, join(cacheDirectory, "gguf")];
  return keep(new Agent(interpreter, args));
}

export function peerAt(agent: Agent, variant = 0): Generate {
  return async (prompt, count) => {
    const { tokens, ...times } = await agent.call<Generation & { tokens: number[] }>("generate", {
      prompt,
      count,
      variant,
    });
    return { ...times, count, text: tokenizer.decode(tokens, { skipSpecialTokens: true }) };
  };
}

/** Runs each contender on each prompt in turn, so that a slow spell of the machine falls on all. */
export async function race(
  contenders: readonly Generate[],
  prompts: readonly number[][],
  count: number,
): Promise<Generation[][]> {
  const results = contenders.map((): Generation[] => []);
  for (const prompt of prompts)
    for (const [index, generate] of contenders.entries()) results[index].push(await generate(prompt, count));
  return results;
}
