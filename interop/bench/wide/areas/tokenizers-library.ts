import { readFileSync } from "node:fs";
import { downloadFile } from "@pollen-ml/hub";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { Tokenizer as PeerTokenizer } from "tokenizers";
import { ChatTemplate } from "../../../../packages/text-models/src/generation/text/chat-template.js";
import { agreeing, digest, openPair } from "../../tokenizers/pairs.js";
import { unusualLines, unusualText } from "../../tokenizers/unusual-texts.js";
import { type Sweep, sweepTable } from "../sweep.js";

type Time = (feature: string, scale: Scale, calls: Pick<Sweep, "prepare" | "beside">) => Promise<void>;
type Scale = Pick<Sweep, "unit" | "sizes">;

const KILOBYTES: Scale = { unit: "kB", sizes: [0.3, 30] };
const LINES: Scale = { unit: "lines", sizes: [2, 200] };
const CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

const russian = (kilobytes: number) => unusualText("Russian", kilobytes);
const arabicLines = (count: number) => unusualLines("Arabic", count);

async function timeEncodings(time: Time): Promise<void> {
  const { ours, peer } = await openPair("bert");
  await time(
    "offsets",
    KILOBYTES,
    agreeing(
      russian,
      (text) => digest(ours.encode(text, { offsets: "codePoints" }).offsets.map((range) => range[1])),
      async (text) => digest((await peer.encode(text)).getOffsets().map((range) => range[1])),
    ),
  );
  const everyWord = (encoding, count: number) =>
    digest(Array.from({ length: count }, (_, word) => encoding.wordToTokens(word)[1]));
  await time(
    "wordToTokens of every word",
    { unit: "words", sizes: [4, 400] },
    agreeing(
      (count) => russian(count / 40).split(" ", count),
      (words) => everyWord(ours.encode(words.join(" ")), words.length),
      async (words) => everyWord(await peer.encode(words.join(" ")), words.length),
    ),
  );
  await time(
    "a padded batch of pairs",
    LINES,
    agreeing(
      (count) => arabicLines(count).map((line): [string, string] => [line.slice(0, 20), line]),
      async (pairs) => digest((await ours.encodeBatch(pairs, { padding: {} })).map(({ ids }) => digest(ids))),
      async (pairs) => {
        // The binding's encodeBatch refuses pairs.
        const encodings = await Promise.all(pairs.map((pair) => peer.encode(...pair)));
        const longest = Math.max(...encodings.map((encoding) => encoding.getLength()));
        for (const encoding of encodings) encoding.pad(longest);
        return digest(encodings.map((encoding) => digest(encoding.getIds())));
      },
    ),
  );
  const windowsOf = (first, others) => digest([first, ...others].map(digest));
  await time(
    "windows of 384 tokens, stride 128",
    KILOBYTES,
    agreeing(
      russian,
      (text) => {
        const truncation = { maxLength: 384, stride: 128 };
        const { ids, overflowing } = ours.encode(text, { truncation, addSpecialTokens: false });
        return windowsOf(
          ids,
          overflowing.map((window) => window.ids),
        );
      },
      async (text) => {
        const encoding = await peer.encode(text, null, { addSpecialTokens: false });
        encoding.truncate(384, 128, "right");
        return windowsOf(
          encoding.getIds(),
          encoding.getOverflowing().map((window) => window.getIds()),
        );
      },
    ),
  );
}

async function timeDecoding(time: Time): Promise<void> {
  const { ours, peer } = await openPair("llama2");
  const idsOf = (kind: "Hindi" | "emoji") => (size: number) => [...ours.encodeIds(unusualText(kind, size))];
  const whole = (ids: number[]) => peer.decode(ids, true);
  const streamed = (ids: number[]) => {
    const stream = ours.decodeStream();
    return ids.map((id) => stream.step(id)).join("") + stream.flush();
  };
  await time(
    "decode, emoji",
    KILOBYTES,
    agreeing(idsOf("emoji"), (ids) => ours.decode(ids), whole),
  );
  const inOneCall = "Hugging Face 0.23, in one call";
  await time("streamed decode, Hindi", KILOBYTES, agreeing(idsOf("Hindi"), streamed, whole, inOneCall));
  const marks = (count: number) => [...ours.encodeIds(`${"\ufffd".repeat(count)}.`)];
  const characters: Scale = { unit: "characters", sizes: [10, 1000] };
  await time("streamed decode, a run of U+FFFD", characters, agreeing(marks, streamed, whole, inOneCall));
}

async function timeDefinitions(time: Time): Promise<void> {
  const { text: definition } = await openPair("bert");
  const names = (count: number) => Array.from({ length: count }, (_, index) => `<gene_${index}>`);
  const adding = (feature: string, sizes: Scale["sizes"], lists: (count: number) => string[][]) =>
    time(
      `load, add tokens ${feature}, encode them`,
      { unit: "tokens", sizes },
      agreeing(
        lists,
        (added) => {
          const tokenizer = Tokenizer.fromJSON(definition);
          for (const list of added) tokenizer.addTokens(list);
          return digest(tokenizer.encodeIds(added.join(" ")));
        },
        async (added) => {
          const tokenizer = PeerTokenizer.fromString(definition);
          for (const list of added) tokenizer.addTokens(list);
          return digest((await tokenizer.encode(added.join(" "))).getIds());
        },
      ),
    );
  await adding("at once", [30, 3000], (count) => [names(count)]);
  await adding("one by one", [10, 100], (count) => names(count).map((name) => [name]));

  const scored = (count: number) => {
    const vocab = names(count).map((name, id) => [name, -Math.log(id + 2)]);
    return JSON.stringify({ model: { type: "Unigram", unk_id: 0, vocab } });
  };
  await time(
    "save and load again",
    { unit: "tokens", sizes: [100, 10_000] },
    agreeing(
      scored,
      (json) => Tokenizer.fromJSON(Tokenizer.fromJSON(json).toString()).vocabSize,
      (json) => PeerTokenizer.fromString(json).getVocabSize(),
      "Hugging Face 0.23, one load",
    ),
  );
}

async function timeChat(time: Time): Promise<void> {
  const tokenizer = await Tokenizer.fromPretrained(CHAT_MODEL);
  const config = JSON.parse(readFileSync(await downloadFile(CHAT_MODEL, "tokenizer_config.json"), "utf8"));
  const template = new ChatTemplate(config.chat_template, {}, tokenizer);
  const conversation = (count: number) => {
    const messages = arabicLines(count).map((content, at) => ({
      role: at === 0 ? "system" : "user",
      content,
    }));
    const turns = messages.map(({ role, content }) => `<|im_start|>${role}\n${content}<|im_end|>\n`);
    return { messages, rendered: `${turns.join("")}<|im_start|>assistant\n` };
  };
  await time(
    "chat template",
    { unit: "messages", sizes: [2, 100] },
    agreeing(
      conversation,
      ({ messages }) => digest(template.encode(messages)),
      ({ rendered }) => digest(tokenizer.encodeIds(rendered)),
      "encodeIds of the rendered text",
    ),
  );
}

/** What the library does besides the ids of one text. */
export async function run(): Promise<void> {
  const sweep = sweepTable("Tokenizers: the library");
  const time: Time = (feature, scale, calls) =>
    sweep({ feature, via: "library", pid: process.pid, ...scale, ...calls });
  for (const part of [timeEncodings, timeDecoding, timeDefinitions, timeChat]) await part(time);
}
