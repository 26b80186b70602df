// Times one library on one task, in a process of its own. `contestant.py` does the same for Python.
import { readFileSync } from "node:fs";

const job = JSON.parse(process.argv[2]);
const plain = { addSpecialTokens: false };
const now = () => performance.now() / 1000;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const sampled = (items, every) => items.filter((_, index) => index % every === 0);
const { Tokenizer } = job.library === "pollen" ? await import("@pollen-ml/tokenizers") : {};

/** Each returns a function from a text to its ids. */
const PEERS = {
  async "gpt-tokenizer"() {
    const { encode } = await import(`gpt-tokenizer/encoding/${job.builtIn}`);
    const options = { disallowedSpecial: new Set() };
    return (text) => encode(text, options);
  },
  async "ai-tokenizer"() {
    const peer = new (await import("ai-tokenizer")).default(
      await import(`ai-tokenizer/encoding/${job.builtIn}`),
    );
    return (text) => peer.encode(text, [], []);
  },
  async "@huggingface/tokenizers"() {
    const peer = new (await import("@huggingface/tokenizers")).Tokenizer(
      JSON.parse(readFileSync(job.tokenizer, "utf8")),
      {},
    );
    return (text) => peer.encode(text, { add_special_tokens: false }).ids;
  },
  async tokenizers() {
    const peer = (await import("tokenizers")).Tokenizer.fromFile(job.tokenizer);
    return async (text) => (await peer.encode(text, null, plain)).getIds();
  },
};

function pass(action, items) {
  for (let index = 0; index < items.length; index++) globalThis.result = action(items[index]);
}

async function timed(action, warm, items) {
  const run = async (list) => {
    if (job.library !== "tokenizers") pass(action, list);
    else for (const item of list) await action(item);
  };
  const until = now() + job.warmSeconds;
  do await run(warm);
  while (now() < until);
  const start = now();
  await run(items);
  return now() - start;
}

async function train() {
  const start = now();
  const trained = await Tokenizer.fromJSON(job.json).trainFromFiles([job.file], { specialTokens: ["<unk>"] });
  return { seconds: now() - start, check: trained.vocabSize };
}

async function load() {
  const start = now();
  const ids = (await Tokenizer.fromFile(job.tokenizer)).encodeIds("Hello, world", plain);
  return { seconds: now() - start, check: sum(ids) };
}

async function overCorpus() {
  const tokenizer = await Tokenizer?.fromFile(job.tokenizer);
  const encode = tokenizer ? (text) => tokenizer.encodeIds(text, plain) : await PEERS[job.library]();
  const [warm, texts] = JSON.parse(readFileSync(job.corpus, "utf8"));
  const bytes = sum(texts.map((text) => Buffer.byteLength(text)));
  if (job.task === "decode") {
    const lists = texts.map(encode);
    const seconds = await timed((ids) => tokenizer.decode(ids), warm.map(encode), lists);
    return {
      seconds,
      bytes,
      check: sum(sampled(lists, 20).map((ids) => Buffer.byteLength(tokenizer.decode(ids)))),
    };
  }
  let seconds;
  if (job.task === "batch") {
    const options = { ...plain, threads: job.threads };
    const batch = async (items) =>
      (await tokenizer.encodeBatch(items, options)).map((encoding) => encoding.length);
    // Long enough for a worker to start and to take its share.
    for (const until = now() + 1; now() < until; ) await batch(warm);
    const start = now();
    await batch(texts);
    seconds = now() - start;
  } else {
    const withOffsets = { ...plain, offsets: "utf16" };
    seconds = await timed(
      job.task === "offsets" ? (text) => tokenizer.encode(text, withOffsets).offsets : encode,
      warm,
      texts,
    );
  }
  return { seconds, bytes, check: sum((await Promise.all(sampled(texts, 20).map(encode))).map(sum)) };
}

console.log(JSON.stringify(await ({ train, load }[job.task] ?? overCorpus)()));
