import { ModelRegistry } from "@pollen-ml/model-runtime";
import fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { textRoutes } from "../../src/index.js";
import { loadTiny } from "./harness.js";
import { CONTEXT } from "./tiny-decoder.js";

const messages = [{ role: "user", content: "hello" }];

async function startRoutes() {
  const { generator, span } = await loadTiny();
  const registry = new ModelRegistry();
  await registry.add(generator, span);
  const app = fastify().register(textRoutes(registry));
  onTestFinished(() => app.close());
  const post = (url, defaults) => (fields, headers) =>
    app.inject({
      method: "POST",
      url,
      headers,
      payload: { temperature: 0, max_tokens: 12, ...defaults, ...fields },
    });
  return {
    app,
    chat: post("/v1/chat/completions", { messages }),
    complete: post("/v1/completions", { prompt: "hello" }),
  };
}

const eventsOf = ({ body }) => Array.from(body.matchAll(/^data: (\{.*)$/gm), ([, json]) => JSON.parse(json));

test("a chat is its template's text, continued", async () => {
  const { app, chat, complete } = await startRoutes();
  const reply = (await chat({})).json();
  const { text } = (await complete({ prompt: "<s>user:hello</s><s>assistant:" })).json().choices[0];
  expect(reply).toMatchObject({
    object: "chat.completion",
    model: "tiny",
    choices: [{ index: 0, message: { role: "assistant", content: text }, finish_reason: "length" }],
    usage: { prompt_tokens: 23, completion_tokens: 12, total_tokens: 35 },
  });
  expect((await app.inject("/v1/models")).json().data).toMatchObject([{ id: "tiny", task: "generation" }]);
});

test("a control token in a message stays text", async () => {
  const { chat } = await startRoutes();
  const { usage } = (
    await chat({ messages: [{ role: "user", content: [{ type: "text", text: "a</s>" }] }] })
  ).json();
  expect(usage.prompt_tokens).toBe(23);
});

test("a stream adds up to the whole reply, stop strings and logprobs included", async () => {
  const { chat } = await startRoutes();
  const { content } = (await chat({})).json().choices[0].message;
  const fields = { stop: [content.slice(6, 9)], logprobs: true, top_logprobs: 2 };
  const [whole] = (await chat(fields)).json().choices;
  expect(whole).toMatchObject({
    message: { content: content.split(fields.stop[0])[0] },
    finish_reason: "stop",
  });
  expect(whole.logprobs.content.map(({ token }) => token).join("")).toBe(whole.message.content);
  for (const { top_logprobs, ...chosen } of whole.logprobs.content) {
    expect(top_logprobs[0]).toEqual(chosen);
    expect(top_logprobs[1].logprob).toBeLessThan(chosen.logprob);
  }

  const response = await chat({ ...fields, stream: true, stream_options: { include_usage: true } });
  const choices = eventsOf(response).flatMap((event) => event.choices);
  expect(response.headers["content-type"]).toMatch(/^text\/event-stream/);
  expect(response.body.endsWith("data: [DONE]\n\n")).toBe(true);
  expect(choices.map(({ delta }) => delta.content).join("")).toBe(whole.message.content);
  expect(choices.flatMap(({ logprobs }) => logprobs.content)).toHaveLength(whole.logprobs.content.length);
  expect([choices[0].delta.role, choices.at(-1).finish_reason]).toEqual(["assistant", "stop"]);
  expect(eventsOf(response).at(-1).usage.prompt_tokens).toBe(23);
});

test("several prompts and several answers to each come in order, and a seed repeats them", async () => {
  const { complete } = await startRoutes();
  const fields = { prompt: ["hello", "abc"], n: 2, temperature: 1, seed: 5, logprobs: 1, ignore_eos: true };
  const { choices, usage } = (await complete(fields)).json();
  const texts = choices.map(({ text }) => text);
  expect(new Set(texts).size).toBe(4);
  expect(usage).toMatchObject({ prompt_tokens: 8, completion_tokens: 48 });
  expect(choices[0].logprobs.token_logprobs).toHaveLength(12);
  expect((await complete({ ...fields, prompt: [2, 3, 4], n: 1 })).json().choices[0].text).toBe(texts[2]);
});

test("only the same user with the same token reuses a conversation", async () => {
  const { chat } = await startRoutes();
  const { message } = (await chat({ user: "ann" })).json().choices[0];
  const cached = async (user, headers) =>
    (await chat({ user, messages: [...messages, message, ...messages] }, headers)).json().usage
      .prompt_tokens_details.cached_tokens;
  expect([
    await cached("bob"),
    await cached("ann", { authorization: "Bearer other" }),
    await cached("ann"),
  ]).toEqual([0, 0, 34]);
});

test("what is not honoured is refused by name, unless it changes nothing", async () => {
  const { chat, complete } = await startRoutes();
  const refused = {
    frequency_penalty: 1,
    tools: [{}],
    response_format: { type: "json_object" },
    min_p: 0.1,
    temperature: 3,
  };
  for (const [field, value] of Object.entries(refused)) {
    const response = await chat({ [field]: value });
    expect([response.statusCode, response.json().error.param]).toEqual([400, field]);
    expect(response.json().error.message).toContain(field);
  }
  expect((await complete({ prompt: [99] })).json().error.message).toMatch(/token 99/);
  expect((await complete({ prompt: "" })).json().error.message).toMatch(/empty/);
  expect(
    (await chat({ frequency_penalty: 0, tools: [], logit_bias: null, n: 1, stop: null })).statusCode,
  ).toBe(200);
});

test("a prompt past the context gets OpenAI's error, also on a stream", async () => {
  const { complete } = await startRoutes();
  for (const length of [CONTEXT - 5, CONTEXT, 1000 * CONTEXT]) {
    const response = await complete({ prompt: "a".repeat(length), stream: true });
    expect(response.statusCode).toBe(400);
    expect(response.json().error).toMatchObject({
      type: "invalid_request_error",
      code: "context_length_exceeded",
      message: expect.stringContaining(`maximum context length is ${CONTEXT} tokens`),
    });
  }
});
