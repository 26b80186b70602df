import { readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { describe, expect, test } from "vitest";
import { mockHub } from "../../../hub/test/mock-hub.js";
import { readDecoderConfig } from "../../src/generation/decoder/config.js";
import { LanguageModel } from "../../src/generation/index.js";
import { Engine } from "../../src/generation/span/engine.js";
import { near, scratch } from "../harness.js";
import { loadSpan, loadTiny, openTiny, promptOf, step, write } from "./harness.js";
import { CONTEXT, tinyDecoderFiles, VOCABULARY, writeTinyDecoder } from "./tiny-decoder.js";

const coded = (code, pattern) => ({ code, message: expect.stringMatching(pattern) });
const logitsOf = async (response) => [...(await response).outputs.logits.data];

describe("loading", () => {
  test.each([
    [{ model_type: "gpt2" }, /model_type 'gpt2'/],
    [{ hidden_act: "gelu" }, /hidden_act 'gelu'/],
    [{ rope_scaling: { type: "yarn", factor: 4 } }, /rope_type 'yarn'/],
    [{ partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
    [{ quantization_config: { quant_method: "gptq" } }, /quantization_config/],
    [{ num_attention_heads: 4 }, /head_dim 8/],
  ])("refuses %o by name", async (config, pattern) => {
    await expect(openTiny({ config })).rejects.toMatchObject(coded("UNSUPPORTED", pattern));
  });

  test("names layers and weights that are not there", async () => {
    await expect((await openTiny()).loadSpan({ from: 2, to: 5 })).rejects.toThrow(/has layers 0:4/);
    await expect((await openTiny({ config: { num_hidden_layers: 5 } })).loadSpan()).rejects.toThrow(
      /no weight 'model.layers.4/,
    );
  });

  test("reads a config and a chat template that were saved on Windows", async () => {
    const folder = writeTinyDecoder(scratch());
    writeFileSync(join(folder, "config.json"), `\ufeff${readFileSync(join(folder, "config.json"))}\r\n`);
    writeFileSync(
      join(folder, "chat_template.jinja"),
      "\ufeff{% for m in messages %}\r\n{{ m.content }}{% endfor %}\r\n",
    );
    const model = await LanguageModel.open(folder, { graphDirectory: scratch() });
    const generator = await model.generator(await loadSpan(model));
    const inputs = {
      messages: fromValues("BYTES", [1], [JSON.stringify([{ role: "user", content: "abc" }])]),
    };
    expect(await write(generator, "", {}, { inputs })).toEqual(await write(generator, "abc"));
  });

  test("copies whose chat templates differ are not replicas", async () => {
    const fingerprintWith = async (template) => {
      const folder = writeTinyDecoder(scratch());
      writeFileSync(join(folder, "chat_template.jinja"), template);
      const model = await LanguageModel.open(folder, { graphDirectory: scratch() });
      return (await model.generator({})).fingerprint();
    };
    const [first, same, other] = await Promise.all(["a", "a", "b"].map(fingerprintWith));
    expect(same).toBe(first);
    expect(other).not.toBe(first);
  });

  test("only copies of the same weights at the same precision fit together", async () => {
    const [model, ...others] = await Promise.all([{}, {}, { seed: 2 }, { precision: "int8" }].map(openTiny));
    expect(others.map(({ weights }) => weights === model.weights)).toEqual([true, false, false]);
  });

  test("a fine-tune that differs in one number, in a file of the same size and date, is another model", async () => {
    const [folder, graphDirectory] = [writeTinyDecoder(scratch()), scratch()];
    const path = join(folder, "model.safetensors");
    const openAs = async (bytes) => {
      writeFileSync(path, bytes);
      utimesSync(path, 1, 1);
      const model = await LanguageModel.open(folder, { graphDirectory });
      return { weights: model.weights, logits: await logitsOf(step(await loadSpan(model), "a", 0, [5])) };
    };
    const original = readFileSync(path);
    const tuned = Buffer.from(original);
    tuned.writeFloatLE(7, tuned.length - 4);
    const [before, after] = [await openAs(original), await openAs(tuned)];
    expect(after.weights).not.toBe(before.weights);
    expect(after.logits).not.toEqual(before.logits);
    expect(await openAs(original)).toEqual(before);
  });

  test("weights that are saved over an open model are not cached as its own", async () => {
    const [folder, graphDirectory] = [writeTinyDecoder(scratch()), scratch()];
    const model = await LanguageModel.open(folder, { graphDirectory });
    writeTinyDecoder(folder, { seed: 2 });
    await expect(loadSpan(model)).rejects.toThrow(/weights of .* changed/);
    writeTinyDecoder(folder);
    const [restored, fresh] = [await loadSpan(model), await loadSpan(await openTiny())];
    expect(await logitsOf(step(restored, "a", 0, [5]))).toEqual(await logitsOf(step(fresh, "a", 0, [5])));
  });

  test("a span downloads only its own layers, or the whole file from a hub without ranges", async () => {
    const files = tinyDecoderFiles();
    const weights = files["model.safetensors"];
    const hiddenAfter = async (hub) => {
      const model = await LanguageModel.open("org/model", { ...hub.options, graphDirectory: scratch() });
      return (await step(await loadSpan(model, { from: 0, to: 1 }), "a", 0, [5, 6])).outputs.hidden_states;
    };
    const ranged = await mockHub(files);
    let sent = 0;
    ranged.intercept = ({ url, headers }, response) => {
      if (!url.endsWith(".safetensors")) return false;
      const [start, last] = headers.range.match(/\d+/g).map(Number);
      sent += last + 1 - start;
      return response
        .writeHead(206, { "content-range": `bytes ${start}-${last}/${weights.length}` })
        .end(weights.subarray(start, last + 1));
    };
    const plain = await mockHub(files);
    plain.intercept = ({ url }, response) => url.endsWith(".safetensors") && response.end(weights);
    expect(await hiddenAfter(ranged)).toEqual(await hiddenAfter(plain));
    expect(sent).toBeLessThan(weights.length / 3);
  });

  test.each([
    ["int8", 0.05],
    ["int4", 0.5],
  ])("%s stays near fp32", async (precision, tolerance) => {
    const hiddenOf = async (settings) => {
      const span = await loadSpan(await openTiny(settings));
      return (await step(span, "a", 0, [5, 6, 7, 8], { exit_layer: 1 })).outputs.hidden_states.data;
    };
    const [exact, rounded] = [await hiddenOf({}), await hiddenOf({ precision })];
    const error = Math.hypot(...exact.map((value, i) => value - rounded[i])) / Math.hypot(...exact);
    expect(error).toBeGreaterThan(0);
    expect(error).toBeLessThan(tolerance);
  });
});

describe("a span", () => {
  test("gives the same logits after a rewind, and keeps callers' sequences apart", async () => {
    const { span } = await loadTiny();
    await step(span, "a", 0, [5, 6, 20, 21, 22]);
    expect(await logitsOf(step(span, "a", 2, [7]))).toEqual(
      near(await logitsOf(step(span, "b", 0, [5, 6, 7]))),
    );
    const inputs = { input_ids: fromValues("INT32", [1], [7]) };
    const intruder = { inputs, parameters: { position: 2 }, sequence: { id: "a" }, caller: "another" };
    await expect(span.infer(intruder)).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  test("a session that sits out its neighbours' batches keeps its cache, also at a full context", async () => {
    const { span } = await loadTiny();
    const tokens = Array.from({ length: CONTEXT }, (_, index) => 2 + ((index * index) % 29));
    const feed = async (id, length) => {
      for (let at = 0; at < length; at += 256)
        await step(span, id, at, tokens.slice(at, Math.min(length, at + 256)));
    };
    const next = (id, position) => logitsOf(step(span, id, position, [tokens[position]]));
    const lengths = { first: 5, between: 63, full: CONTEXT - 1, last: 5 };
    for (const [id, length] of Object.entries({ ...lengths, alone: CONTEXT })) await feed(id, length);
    await Promise.all(Object.entries(lengths).map(([id, length]) => next(id, length)));
    await Promise.all([next("first", 6), next("last", 6)]);
    expect(await next("full", CONTEXT - 1)).toEqual(near(await next("alone", CONTEXT - 1)));
    expect(await next("between", 64)).toEqual(near(await next("alone", 64)));
  });

  test("goes on by itself with the tokens that it would be sent, up to the end of the context", async () => {
    const { span } = await loadTiny();
    const settings = { logits: false, temperature: 1, seed: 3, top_logprobs: 2 };
    const start = CONTEXT - 4;
    for (const id of "ab")
      for (const at of [0, start / 2]) await step(span, id, at, Array(start / 2).fill(7));
    const tokens = [5];
    for (let at = start; at < CONTEXT; at++)
      tokens.push(...(await step(span, "a", at, tokens.slice(-1), settings)).outputs.tokens.data);

    // How far it goes depends on the clock, so a slow machine gets several tries.
    const runAhead = async () => (await step(span, "b", start, [5], { ...settings, ahead: 100 })).outputs;
    await expect
      .poll(async () => [5, ...(await runAhead()).tokens.data], { timeout: 20_000 })
      .toEqual(tokens);
    const { tokens: chosen, logprobs } = await runAhead();
    expect(logprobs.shape).toEqual([chosen.shape[0], 3]);
  });

  test("keeps the steps that it took by itself before its cache was full", async () => {
    const { span } = await loadTiny({ cacheBytes: 64 * 1024 });
    await step(span, "a", 0, Array(63).fill(7));
    expect((await step(span, "a", 63, [5], { ahead: 8 })).outputs.tokens.shape).toEqual([1]);
    await expect(step(span, "a", 64, [5])).rejects.toThrow(/--cache-memory/);
  });

  test("a run that fails inside the graph is not taken for a whole one", async () => {
    const graphDirectory = scratch();
    await loadSpan(await openTiny({ graphDirectory }));
    const graph = readdirSync(graphDirectory, { recursive: true }).find((path) => path.endsWith(".onnx"));
    const config = readDecoderConfig(JSON.parse(tinyDecoderFiles()["config.json"]), "config.json");
    const settings = { config, from: 0, to: 4, threads: 1, device: "cpu", cacheBytes: 2 ** 20 };
    const engine = await Engine.load({ ...settings, path: join(graphDirectory, graph) });
    const lone = { session: "a", position: 0, tokens: 1, exitLayer: 4, predictions: 1, temperature: 0 };
    const run = (token) => engine.step([{ ...lone, input: Int32Array.of(token) }]);
    expect(await run(5)).toHaveLength(1);
    await expect(run(VOCABULARY.length)).rejects.toThrow(/Gather/);
    await engine.release();
  });

  test("a bad step fails alone", async () => {
    const { span } = await loadTiny();
    const outcomes = await Promise.allSettled([
      step(span, "a", 0, [5]),
      step(span, "b", 0, [VOCABULARY.length]),
      step(span, "c", 3, [5]),
      step(span, "d", CONTEXT, [5]),
      step(span, "e", 0, [5], { predictions: 2 }),
      step(span, "f", 0, [5], { exit_layer: 9 }),
    ]);
    const invalid = "INVALID_ARGUMENT";
    expect(outcomes.map(({ reason }) => reason?.code)).toEqual([
      undefined,
      invalid,
      "NOT_FOUND",
      invalid,
      invalid,
      invalid,
    ]);
  });
});

describe("writing", () => {
  const PROMPTS = ["a", "hello there", "the quick brown fox ".repeat(15), "zz", "one two three"];

  test("sessions share batches, and get what each gets alone", async () => {
    const { span, generator } = await loadTiny();
    const ask = (prompt, index) => write(generator, prompt, { max_tokens: 30 + 25 * index, draft: false });
    const alone = [];
    for (const [index, prompt] of PROMPTS.entries()) alone.push(await ask(prompt, index));
    const before = span.statistics.executionCount;
    expect(await Promise.all(PROMPTS.map(ask))).toEqual(alone);
    expect(span.statistics.executionCount - before).toBeLessThan(150);
    expect(span.attentionCache).toMatchObject({ sessions: 0, bytes: 0 });
  });

  test.each([0, 0.1])("drafting saves steps and changes no token at temperature %s", async (temperature) => {
    const { span, generator } = await loadTiny({ config: { model_type: "mistral", sliding_window: 2 } });
    const run = async (draft) => {
      const before = span.statistics.executionCount;
      const { text } = await write(generator, "hello", { max_tokens: 400, temperature, seed: 7, draft });
      return { text, steps: span.statistics.executionCount - before };
    };
    const [plain, drafted] = [await run(false), await run(true)];
    expect(drafted.text).toBe(plain.text);
    expect(drafted.steps).toBeLessThan(0.8 * plain.steps);
  });

  test("a next turn reuses the cache of its own caller and key only", async () => {
    const { generator } = await loadTiny();
    const first = await write(generator, "hello", { cache_key: "k" });
    const next = `hello${first.text} and then`;
    const fresh = await write(generator, next, { cache_key: "other" });
    expect(fresh.cached_tokens).toBe(0);
    expect(await write(generator, next, { cache_key: "k" }, { caller: "a peer" })).toEqual(fresh);
    expect(await write(generator, next, { cache_key: "k" })).toEqual({ ...fresh, cached_tokens: 44 });
  });

  test("answers that overflow the cache take turns, and none changes", async () => {
    const roomy = await loadTiny();
    const { span, generator } = await loadTiny({ cacheBytes: 192 * 1024 });
    const askAll = (model) =>
      Promise.all(["a", "b"].map((prompt) => write(model, prompt, { max_tokens: 180 })));
    expect(await askAll(generator)).toEqual(await askAll(roomy.generator));
    expect(span.statistics.failuresByCode.get("NOT_FOUND")).toBeGreaterThan(0);
  });

  test("a caller that stops reading, or aborts, leaves no cache", async () => {
    const { span, generator } = await loadTiny();
    const request = { inputs: promptOf("hello"), parameters: { cache_key: "k", ignore_eos: true } };
    for await (const _ of generator.stream(request)) {
      expect(span.attentionCache.sessions).toBe(1);
      break;
    }
    const controller = new AbortController();
    const reading = async () => {
      for await (const _ of generator.stream({ ...request, signal: controller.signal })) controller.abort();
    };
    await expect(reading()).rejects.toMatchObject({ code: "CANCELLED" });
    expect(span.attentionCache).toMatchObject({ sessions: 0, bytes: 0 });
  });

  test("stops at the model's end token, and at the end of its context", async () => {
    const { generator } = await loadTiny();
    const { text } = await write(generator, "hello");
    const ending = await loadTiny({ config: { eos_token_id: [VOCABULARY.indexOf(text[5])] } });
    expect(await write(ending.generator, "hello")).toMatchObject({
      text: text.split(text[5])[0],
      finish_reason: "stop",
    });
    const full = await write(generator, "a".repeat(CONTEXT - 3), { max_tokens: undefined });
    expect(full).toMatchObject({ completion_tokens: 3, finish_reason: "length" });
  });

  test("an answer under way ends before its span stops", async () => {
    const { span, generator } = await loadTiny();
    const [answer] = await Promise.all([write(generator, "hello"), span.stop()]);
    expect(answer.completion_tokens).toBe(40);
  });
});
