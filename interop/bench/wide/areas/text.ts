import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { downloadFile } from "@pollen-ml/hub";
import { embed, loadTextModel, score, type TextModel } from "@pollen-ml/text-models";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { writeTinyModel } from "../../../../packages/text-models/test/tiny-model.js";
import { dataPath } from "../../../support/paths.js";
import { ask, node, scratchFolder, stopAll } from "../../swarm/support.js";
import { post } from "../../text-models/load.js";
import { type Sweep, sweepTable } from "../sweep.js";

// The models are 16 numbers wide and have multilingual BERT's tokenizer, so the time is that around a model.

type Row = ArrayLike<number>;
/** Gives a vector, or some scores, for each input. */
type Door<Input> = (inputs: Input[]) => Promise<readonly Row[]>;

const HEADS = { embedder: undefined, reranker: ["relevant"], classifier: [..."abcdefghijklmnopqrstuvwxyz"] };
const QUERY = "猫の名前は何ですか";
const novel = readFileSync(dataPath("text/wagahai.txt"), "utf8");
const japanese = novel.split(/(?<=。)/).filter(({ length }) => length < 200);
const sentences = (count: number) => japanese.slice(100, 100 + count);
const tokenLists = (count: number) =>
  Array.from({ length: count }, (_, row) =>
    Array.from({ length: 20 + (row % 60) }, (_, i) => 1000 + row + i),
  );
const oneLong = (text: string) => (kilobytes: number) => [
  text.repeat(Math.ceil((1000 * kilobytes) / Buffer.byteLength(text))),
];

async function writeModels(): Promise<string[]> {
  const file = await downloadFile("google-bert/bert-base-multilingual-cased", "vocab.txt");
  const settings = {
    vocabulary: readFileSync(file, "utf8").trimEnd().split("\n"),
    config: { max_position_embeddings: 256 },
    files: { "tokenizer_config.json": { do_lower_case: false } },
  };
  const root = scratchFolder();
  return Object.entries(HEADS).map(([name, labels]) =>
    writeTinyModel(join(root, name), { ...settings, labels }),
  );
}

const call = async (host: string, path: string, body: object) =>
  JSON.parse(await post(`http://${host}${path}`, body));

function openAi<Input>(host: string, encoding_format = "float"): Door<Input> {
  const read = ({ embedding }: { embedding: string | Row }) =>
    typeof embedding === "string"
      ? new Float32Array(new Uint8Array(Buffer.from(embedding, "base64")).buffer)
      : embedding;
  return async (input) => (await call(host, "/v1/embeddings", { input, encoding_format })).data.map(read);
}

function rerank(host: string): Door<string> {
  return async (texts) => {
    const rows: Row[] = [];
    for (const { index, score } of await call(host, "/rerank", { query: QUERY, texts }))
      rows[index] = [score];
    return rows;
  };
}

function predict(host: string): Door<string> {
  return async (texts) => {
    const rows: { label: string; score: number }[][] = await call(host, "/predict", {
      inputs: texts.map((text) => [text]),
    });
    return rows.map((row) => row.sort((a, b) => (a.label < b.label ? -1 : 1)).map(({ score }) => score));
  };
}

function triton(client: ModelClient, output: string, query?: string): Door<string> {
  return async (texts) => {
    const column = texts.map((text) => [text]);
    const inputs = query ? { text: texts.map(() => [query]), text_pair: column } : { text: column };
    const { shape, data } = (await client.inferBatch(inputs, { parameters: { normalize: true } }))[output];
    return texts.map((_, row) => (data as Float32Array).subarray(row * shape[1], (row + 1) * shape[1]));
  };
}

/** Every answer is held against the library's for the last input alone. */
function checked<Input>(make: (size: number) => Input[], door: Door<Input>, library: Door<Input>) {
  return async (size: number) => {
    const inputs = make(size);
    const [expected] = await library(inputs.slice(-1));
    return async () => {
      const rows = await door(inputs);
      assert.equal(rows.length, inputs.length);
      assert(Array.from(expected).every((value, i) => Math.abs(value - rows[rows.length - 1][i]) < 1e-4));
    };
  };
}

async function sweep(folders: string[], models: TextModel[], clients: ModelClient[]): Promise<void> {
  const holder = await node(...folders);
  const relay = await node("--join", await ask(holder, "invite"));
  for (const name of Object.keys(HEADS)) await relay.service.waitForOutput(new RegExp(name));
  const { http, grpc } = holder;
  const viaTriton = (url: string, model: string, output: string, query?: string) =>
    triton(clients[clients.push(new ModelClient(url, model)) - 1], output, query);
  const [embedder, reranker, classifier] = models;
  const embeds: Door<string | number[]> = async (inputs) =>
    (await embed(embedder, inputs as string[], { normalize: true })).vectors;
  const reranks: Door<string> = async (texts) =>
    (
      await score(
        reranker,
        texts.map((text) => [QUERY, text]),
      )
    ).scores;
  const classifies: Door<string> = async (texts) => (await score(classifier, texts)).scores;

  const time = sweepTable("Text models");
  async function rows<Input>(
    shape: Pick<Sweep, "unit" | "sizes">,
    make: (size: number) => Input[],
    library: Door<Input>,
    doors: [feature: string, via: Sweep["via"], door: Door<Input>][],
  ) {
    const beside = { name: "the library", prepare: checked(make, library, library) };
    for (const [feature, via, door] of doors) {
      const others = via === "library" ? {} : { beside, pid: holder.service.process.pid };
      await time({ ...shape, ...others, feature, via, prepare: checked(make, door, library) });
    }
  }

  const texts = { unit: "texts", sizes: [1, 200] } as const;
  await rows<string>(texts, sentences, embeds, [
    ["Embed Japanese sentences", "library", embeds],
    ["`/v1/embeddings`, float", "HTTP", openAi(http)],
    ["`/v1/embeddings`, base64", "HTTP", openAi(http, "base64")],
    ["`/embed`", "HTTP", (inputs) => call(http, "/embed", { inputs })],
    ["Embed through Triton", "HTTP", viaTriton(`http://${http}`, "embedder", "embedding")],
    ["Embed through Triton", "gRPC", viaTriton(`grpc://${grpc}`, "embedder", "embedding")],
    ["`/v1/embeddings` on a second node", "p2p", openAi(relay.http)],
    [
      "`/v1/embeddings`, a request for each",
      "HTTP",
      async (inputs) => {
        const vectors: Row[] = [];
        for (let at = 0; at < inputs.length; at += 32)
          vectors.push(
            ...(await Promise.all(inputs.slice(at, at + 32).map((text) => openAi(http)([text])))).flat(),
          );
        return vectors;
      },
    ],
  ]);
  await rows<number[]>(texts, tokenLists, embeds, [["`/v1/embeddings`, token ids", "HTTP", openAi(http)]]);
  await rows(texts, sentences, reranks, [
    ["Rerank", "library", reranks],
    ["`/rerank`", "HTTP", rerank(http)],
    ["Rerank through Triton", "gRPC", viaTriton(`grpc://${grpc}`, "reranker", "scores", QUERY)],
    ["`/rerank` on a second node", "p2p", rerank(relay.http)],
  ]);
  await rows(texts, sentences, classifies, [
    ["Classify, 26 labels", "library", classifies],
    ["`/predict`", "HTTP", predict(http)],
    ["Classify through Triton", "HTTP", viaTriton(`http://${http}`, "classifier", "scores")],
  ]);
  const long = { unit: "kB", sizes: [1, 400] } as const;
  for (const [name, text] of [
    ["One long Japanese text", sentences(8).join("")],
    ["One long list, a word on each line", "蜜蜂\nBiene\nпчела\n"],
    ["One huge word", "pollen"],
  ])
    await rows<string>(long, oneLong(text), embeds, [[name, "HTTP", openAi(http)]]);

  const tokenize = (size: number) => async () => {
    const tokens: { id: number }[][] = await call(http, "/tokenize", { inputs: sentences(size) });
    const decoded = await call(http, "/decode", { ids: tokens.map((row) => row.map(({ id }) => id)) });
    assert.equal(decoded.length, size);
  };
  await time({ ...texts, feature: "`/tokenize`, then `/decode`", via: "HTTP", prepare: tokenize });
}

export async function run(): Promise<void> {
  const folders = await writeModels();
  const graphDirectory = scratchFolder();
  process.env.HF_ASSETS_CACHE = graphDirectory;
  const models = await Promise.all(folders.map((folder) => loadTextModel(folder)));
  const clients: ModelClient[] = [];
  await sweep(folders, models, clients).finally(async () => {
    delete process.env.HF_ASSETS_CACHE;
    await Promise.all([...models.map((model) => model.stop()), ...clients.map((client) => client.close())]);
    await stopAll();
  });
}
