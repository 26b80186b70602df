import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { downloadFile } from "@pollen-ml/hub";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { build } from "esbuild";
import { afterAll, expect, test } from "vitest";
import { collectErrors, launchBrowser } from "../support/browser.js";
import { mixedInputs } from "../tests/tokenizers/texts.js";

const MODELS = ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"];

// Bundling for a browser fails on any import of a Node module.
const { outputFiles } = await build({
  stdin: { contents: 'export * from "@pollen-ml/tokenizers"', resolveDir: import.meta.dirname },
  bundle: true,
  platform: "browser",
  globalName: "pollen",
  write: false,
});
const files = new Map<string, string | Uint8Array>([
  ["/", '<!doctype html><meta charset="utf-8"><script src="/pollen.js"></script>'],
  ["/pollen.js", outputFiles[0].contents],
]);
for (const id of MODELS)
  files.set(`/${id}/resolve/main/tokenizer.json`, readFileSync(await downloadFile(id, "tokenizer.json")));

const server = createServer(({ url }, response) => {
  response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
}).listen(0, "127.0.0.1");
await once(server, "listening");
const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const browser = await launchBrowser();
const page = await browser.newPage();
const errors = collectErrors(page);
await page.goto(endpoint);
afterAll(async () => {
  await browser.close();
  server.close();
});

/** Runs here and, as its source, in the page. */
async function exercise(tokenizer, inputs) {
  const encodings = await tokenizer.encodeBatch(inputs);
  const { input_ids } = await tokenizer.encodeTensors(inputs.slice(0, 4));
  const stream = tokenizer.decodeStream();
  return JSON.stringify({
    encodings,
    decoded: inputs.map((input) => tokenizer.decode(tokenizer.encodeIds(input))),
    streamed: Array.from(encodings[0].ids, (id) => stream.step(id)),
    tensor: [input_ids.shape, input_ids.data.join()],
  });
}

test.each(MODELS)("%s encodes and decodes in Chromium as it does in Node", async (id) => {
  const inputs = [...mixedInputs(), "ok\ud800bad"];
  const loading = `pollen.Tokenizer.fromPretrained("${id}", { endpoint: "${endpoint}" })`;
  const inPage = await page.evaluate<string>(
    `${loading}.then((tokenizer) => (${exercise})(tokenizer, ${JSON.stringify(inputs)}))`,
  );
  expect(JSON.parse(inPage)).toEqual(JSON.parse(await exercise(await Tokenizer.fromPretrained(id), inputs)));
  expect(errors).toEqual([]);
});

test("a path is a URL beside the page, and a missing file is a coded error", async () => {
  const load = (path) => `pollen.Tokenizer.fromFile("${path}")`;
  const ids = `${load(`${MODELS[0]}/resolve/main/tokenizer.json`)}.then((gpt2) => [...gpt2.encodeIds("Hello, world")])`;
  expect(await page.evaluate(ids)).toEqual([15496, 11, 995]);
  expect(await page.evaluate(`${load("none.json")}.catch((error) => error.code)`)).toBe("NOT_FOUND");
});
