import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { downloadFile } from "@pollen-ml/hub";
import type { Model, Parameters } from "@pollen-ml/model-runtime";
import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import { LanguageModel } from "@pollen-ml/text-models/generation";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { writeTinyDecoder } from "../../../../packages/text-models/test/generation/tiny-decoder.js";
import { dataPath } from "../../../support/paths.js";
import type { RunningPollen } from "../../../support/pollen.js";
import { SMOLLM } from "../../../tests/generation/support.js";
import { ask, node, scratchFolder, stopAll } from "../../swarm/support.js";
import { post } from "../../text-models/load.js";
import { type Sweep, sweepTable } from "../sweep.js";

// The model is 32 numbers wide and has SmolLM2's tokenizer and template, so the time is that around a model.

interface Job {
  readonly prompt?: string;
  readonly messages?: readonly object[];
  readonly stop?: readonly string[];
  readonly settings: Parameters;
}
/** Gives the text of the answer. */
type Door = (job: Job) => Promise<string>;
type Shape = Pick<Sweep, "unit" | "sizes"> & { job(size: number): Job };

const PLAIN = { temperature: 0, ignore_eos: true, draft: false, max_tokens: 1 };
const QUESTION = "Was tragen Bienen?";
const novel = readFileSync(dataPath("text/wagahai.txt"), "utf8");

const answer = (settings: Parameters = {}, stop?: string[]): Shape => ({
  unit: "tokens",
  sizes: [1, 40],
  job: (max_tokens) => ({
    messages: [{ role: "user", content: QUESTION }],
    stop,
    settings: { ...PLAIN, max_tokens, ...settings },
  }),
});
const COMPLETION: Shape = {
  ...answer(),
  job: (max_tokens) => ({ prompt: QUESTION, settings: { ...PLAIN, max_tokens } }),
};
const LONG_PROMPT: Shape = {
  unit: "characters",
  sizes: [10, 200],
  job: (length) => ({ prompt: novel.slice(2000, 2000 + length), settings: PLAIN }),
};
const MANY_TURNS: Shape = {
  unit: "turns",
  sizes: [1, 51],
  job: (length) => ({
    messages: Array.from({ length }, (_, turn) => ({
      role: turn % 2 ? "assistant" : "user",
      content: `${turn}`,
    })),
    settings: PLAIN,
  }),
};

async function writeModel(): Promise<string> {
  const config = { vocab_size: 49_152, max_position_embeddings: 8192 };
  const folder = writeTinyDecoder(join(scratchFolder(), "talker"), { config });
  for (const file of ["tokenizer.json", "tokenizer_config.json"])
    copyFileSync(await downloadFile(SMOLLM, file), join(folder, file));
  return folder;
}

function tensorsOf({ prompt, messages, stop = [] }: Job) {
  const text = fromValues("BYTES", [1], [prompt ?? JSON.stringify(messages)]);
  return { [prompt ? "text_input" : "messages"]: text, stop: fromValues("BYTES", [stop.length], stop) };
}

async function textOf(responses: ReturnType<Model["stream"]>): Promise<string> {
  let text = "";
  for await (const { outputs } of responses)
    text += outputs.text_output ? toValues(outputs.text_output)[0] : "";
  return text;
}

const eventsOf = (reply: string) =>
  Array.from(reply.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));

function openAi({ http }: RunningPollen, stream: boolean, user: () => string = randomUUID): Door {
  return async ({ settings, ...job }) => {
    const logprobs = settings.top_logprobs ? true : undefined;
    const body = { ...job, ...settings, logprobs, stream, user: user() };
    const reply = await post(`http://${http}/v1/${job.prompt ? "" : "chat/"}completions`, body);
    return (stream ? eventsOf(reply) : [JSON.parse(reply)])
      .map(({ choices: [{ text, delta, message }] }) => text ?? (delta ?? message).content)
      .join("");
  };
}

async function sweep(folder: string, generator: Model): Promise<void> {
  const [whole, half] = await Promise.all([node(folder), node(folder, "--blocks", "0:2")]);
  const [relay] = await Promise.all([
    node("--join", await ask(whole, "invite")),
    node(folder, "--blocks", "2:4", "--join", await ask(half, "invite")),
  ]);
  await Promise.all([relay.service.waitForOutput(/talker/), half.service.waitForOutput(/-layers-2-4/)]);
  const client = new ModelClient(`grpc://${whole.grpc}`, "talker");
  const library: Door = (job) =>
    textOf(generator.stream({ inputs: tensorsOf(job), parameters: job.settings }));
  const grpc: Door = (job) => textOf(client.stream(tensorsOf(job), { parameters: job.settings }));
  const generateStream: Door = async ({ prompt, settings }) => {
    const url = `http://${whole.http}/v2/models/talker/generate_stream`;
    const reply = await post(url, { text_input: prompt, parameters: settings });
    return eventsOf(reply)
      .map(({ text_output }) => text_output)
      .join("");
  };
  const command: Door = async ({ settings }) => {
    const flags = ["--json", "--temperature", "0", "--max-tokens", `${settings.max_tokens}`];
    return JSON.parse(await ask(whole, "chat", QUESTION, ...flags)).content;
  };
  const streamed = openAi(whole, true);
  const crowd: Door = async (job) => (await Promise.all(Array.from({ length: 8 }, () => streamed(job))))[7];
  const sampled = { temperature: 1, seed: 5 };
  const stops = Array.from({ length: 16 }, (_, index) => `${index} never `.repeat(25));

  const time = sweepTable("Language models");
  const rows: [feature: string, via: Sweep["via"], shape: Shape, door: Door][] = [
    ["Chat", "library", answer(), library],
    ["Chat, whole", "HTTP", answer(), openAi(whole, false)],
    ["Chat, streamed", "HTTP", answer(), streamed],
    ["Chat, eight at once", "HTTP", answer(), crowd],
    ["Chat through Triton", "gRPC", answer(), grpc],
    ["Chat on a node without layers", "p2p", answer(), openAi(relay, true)],
    ["Chat, split over two nodes", "p2p", answer(), openAi(half, true)],
    ["`pollen chat`", "CLI", answer(), command],
    ["Completion, streamed", "HTTP", COMPLETION, streamed],
    ["`generate_stream`", "HTTP", COMPLETION, generateStream],
    ["Chat with drafts", "HTTP", answer({ draft: true }), streamed],
    ["Chat at temperature 1", "HTTP", answer(sampled), streamed],
    ["Chat with `top_p`", "HTTP", answer({ ...sampled, top_p: 0.9 }), streamed],
    ["Chat with `top_k`", "HTTP", answer({ ...sampled, top_k: 50 }), streamed],
    ["Chat with 20 `top_logprobs`", "HTTP", answer({ top_logprobs: 20 }), streamed],
    ["Chat with 16 long stop strings", "HTTP", answer({}, stops), streamed],
    ["A Japanese prompt", "HTTP", LONG_PROMPT, streamed],
    ["A Japanese prompt, split over two nodes", "p2p", LONG_PROMPT, openAi(half, true)],
    ["A conversation, from its start", "HTTP", MANY_TURNS, streamed],
    ["A conversation, cached", "HTTP", MANY_TURNS, openAi(whole, true, () => "regular")],
  ];
  for (const [feature, via, { job, ...shape }, door] of rows) {
    const checked = (door: Door, job: Shape["job"]) => async (size: number) => {
      const expected = await library(job(size));
      return async () => assert.equal(await door(job(size)), expected);
    };
    const plain: Shape["job"] = (size) => {
      const { prompt, messages, settings } = job(size);
      return { prompt, messages, settings: { ...PLAIN, max_tokens: settings.max_tokens } };
    };
    const beside = { name: "the library, greedy", prepare: checked(library, plain) };
    const others =
      via === "library"
        ? {}
        : { beside, pid: (feature.includes("split") ? half : whole).service.process.pid };
    await time({ ...shape, ...others, feature, via, prepare: checked(door, job) });
  }
  await client.close();
}

export async function run(): Promise<void> {
  const folder = await writeModel();
  process.env.HF_ASSETS_CACHE = scratchFolder();
  const model = await LanguageModel.open(folder);
  const span = await model.loadSpan();
  span.dependent = await model.generator(span);
  await sweep(folder, span.dependent).finally(async () => {
    delete process.env.HF_ASSETS_CACHE;
    await span.stop();
    await stopAll();
  });
}
