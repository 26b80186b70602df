import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import OpenAI from "openai";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { pollenCommand } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { SMOLLM, writeReferences } from "./support.js";

// The tests share three nodes and run in order: the last ones kill them.

const folder = mkdtempSync(join(tmpdir(), "pollen-chat-"));
const nodes = [];
let reference;

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const clientOf = ({ http }) => new OpenAI({ baseURL: `http://${http}/v1`, apiKey: "none", maxRetries: 0 });
const statusOf = async ({ http }) => (await fetch(`http://${http}/pollen/status`)).json();
const sessionsAt = async (node) => (await statusOf(node)).languageModels[0].cache.sessions;
const allSessions = () => Promise.all(nodes.map(sessionsAt));
const ask = (node, fields) =>
  clientOf(node).chat.completions.create({
    model: SMOLLM,
    messages: reference.messages,
    temperature: 0,
    max_tokens: 40,
    ...fields,
  });

beforeAll(async () => {
  const referring = writeReferences(folder, SMOLLM);
  const start = async (...flags) => nodes.push(await startPollen([SMOLLM, "--threads", "1", ...flags]));
  await start("--blocks", "0:15");
  const invite = await promisify(execFile)(pollenCommand, ["invite", "--data-dir", nodes[0].dataDir]);
  for (let copy = 0; copy < 2; copy++) await start("--blocks", "15:30", "--join", invite.stdout.trim());
  await eventually(async () =>
    expect((await statusOf(nodes[0])).swarm.peers.filter(({ models }) => models.length === 2)).toHaveLength(
      2,
    ),
  );
  reference = JSON.parse(await referring);
});

afterAll(async () => {
  await Promise.all(nodes.map((node) => node.stop()));
  rmSync(folder, { recursive: true, force: true });
});

test("a caller that hangs up leaves no cache on any node", async () => {
  for await (const _ of await ask(nodes[0], { stream: true, max_tokens: 4000, ignore_eos: true })) {
    expect((await allSessions()).toSorted()).toEqual([0, 1, 1]);
    break;
  }
  await eventually(async () => {
    for (const node of nodes)
      expect((await statusOf(node)).languageModels[0].cache).toMatchObject({ sessions: 0, bytes: 0 });
  });
});

test("Triton's generate_stream streams text", async () => {
  const body = JSON.stringify({
    text_input: "One, two, three,",
    stop: ["six"],
    parameters: { temperature: 0, max_tokens: 20 },
  });
  const response = await fetch(`http://${nodes[1].http}/v2/models/SmolLM2-135M-Instruct/generate_stream`, {
    method: "POST",
    body,
  });
  const events = Array.from((await response.text()).matchAll(/^data: (.*)$/gm), ([, json]) =>
    JSON.parse(json),
  );
  expect(events.length).toBeGreaterThan(3);
  expect(events.map(({ text_output }) => text_output).join("")).toBe(" four, five, ");
  expect(events.at(-1).finish_reason).toBe("stop");
});

test.each([0, 1])(
  "the openai client streams transformers' answer from node %i, and its next turn is cached",
  async (index) => {
    const request = { model: SMOLLM, messages: reference.messages, temperature: 0, max_tokens: 40 };
    const stream = clientOf(nodes[index]).chat.completions.stream({
      ...request,
      stream_options: { include_usage: true },
    });
    const { choices, usage } = await stream.finalChatCompletion();
    expect(choices[0].message.content).toBe(reference.text);
    expect(usage).toMatchObject({ prompt_tokens: reference.promptTokens, completion_tokens: 40 });

    const messages = [...reference.messages, choices[0].message, { role: "user", content: "Go on." }];
    const next = await ask(nodes[index], { messages, max_tokens: 2 });
    expect(next.usage.prompt_tokens_details.cached_tokens).toBeGreaterThanOrEqual(
      reference.promptTokens + 39,
    );
  },
);

test("a prompt past the context length gets OpenAI's error", async () => {
  const error = await ask(nodes[0], { messages: [{ role: "user", content: "word ".repeat(9000) }] }).catch(
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(OpenAI.BadRequestError);
  expect(error.code).toBe("context_length_exceeded");
});

/** Streams an answer from the first node, and kills the peer that it uses when the first text comes. */
async function answerThroughDeath(user, fields) {
  const peers = nodes.slice(1).filter(({ service }) => service.running);
  const before = await Promise.all(peers.map(sessionsAt));
  let text = "";
  for await (const { choices } of await ask(nodes[0], { stream: true, user, draft: false, ...fields })) {
    if (text === "") {
      const after = await Promise.all(peers.map(sessionsAt));
      await peers.find((_, index) => after[index] > before[index]).service.stop("SIGKILL");
    }
    text += choices[0].delta.content;
  }
  return text;
}

test("a peer killed in mid-answer changes no token while a spare holds its layers", async () => {
  const fields = { max_tokens: 120, ignore_eos: true };
  const undisturbed = (await ask(nodes[0], { ...fields, user: "before" })).choices[0].message.content;
  expect(undisturbed.startsWith(reference.text)).toBe(true);
  expect(await answerThroughDeath("first", fields)).toBe(undisturbed);
  const { replicas } = (await statusOf(nodes[0])).swarm.models.find(({ name }) => name.endsWith("15-30"));
  expect(replicas.map(({ failures }) => Math.sign(failures)).sort()).toEqual([0, 1]);
});

test("without a spare, the stream ends with the missing layers", async () => {
  await expect(answerThroughDeath("second", { max_tokens: 4000, ignore_eos: true })).rejects.toThrow(
    /no peer serves layers 15:30/,
  );
  await eventually(async () => expect((await statusOf(nodes[0])).languageModels[0].missing).toBe("15:30"));
});
