import { invalidArgument, throwIfAborted } from "@pollen-ml/core";
import { platform } from "#platform";
import { type AddedToken, addedTokenFrom, addedTokenJson } from "../added-tokens/added-token.js";
import { Fields } from "../config/fields.js";
import type { ComponentJson, TokenizerJson } from "../config/types.js";
import { type ModelType, readModelType } from "../models/index.js";
import { byteSpeller } from "../normalizers/byte-level.js";
import type { Pipeline } from "../pipeline/pipeline.js";
import { spellBytesStep } from "../pre-tokenizers/byte-level.js";
import { BYTE_CHARS, fallbackToken } from "../text/byte-alphabet.js";
import { codePoints } from "../text/utf8.js";
import { bpeTrainer, wordPieceTrainer } from "./bpe/trainer.js";
import type { Corpus } from "./corpus.js";
import type { TrainOptions, TrainProgress } from "./options.js";
import { renumber } from "./renumber.js";
import type { Brief, Trainer } from "./trainer.js";
import { unigramTrainer } from "./unigram/trainer.js";
import { WordCounts } from "./word-counts.js";
import { wordLevelTrainer } from "./word-level.js";

const TRAINERS: Readonly<Record<ModelType, Trainer>> = {
  BPE: bpeTrainer,
  WordPiece: wordPieceTrainer,
  WordLevel: wordLevelTrainer,
  Unigram: unigramTrainer,
};

/** How much is read between reports, which are also when other events run. */
const CHARS_PER_REPORT = 1 << 19;

export async function train(
  pipeline: Pipeline,
  corpus: Corpus,
  options: TrainOptions,
): Promise<TokenizerJson> {
  const { definition } = pipeline.stages;
  const type = readModelType(definition);
  const specialTokens = chooseSpecialTokens(pipeline, options);
  const brief = briefFor(pipeline, options, specialTokens);
  const learn = TRAINERS[type](brief);
  const report = async (progress: TrainProgress) => {
    options.onProgress?.(progress);
    await platform.yieldToEvents();
    throwIfAborted(options.signal);
  };

  const training = learn(await countWords(pipeline, corpus, report));
  let step = training.next();
  for (; !step.done; step = training.next())
    await report({ phase: "learning", done: step.value[0], total: step.value[1] });

  const processor = definition.json.post_processor as ComponentJson | undefined;
  const others = pipeline.addedTokens.filter(
    ({ content }) => !specialTokens.some((token) => token.content === content),
  );
  return {
    ...definition.json,
    added_tokens: [...specialTokens, ...others].map(addedTokenJson),
    post_processor: processor ? renumber(processor, (token) => brief.reserved.indexOf(token)) : null,
    model: { ...brief.model.json, type, ...step.value },
  };
}

async function countWords(
  pipeline: Pipeline,
  corpus: Corpus,
  report: (progress: TrainProgress) => Promise<void>,
) {
  if (typeof corpus !== "object")
    throw invalidArgument("train takes a list or a stream of texts; see also trainFromFiles");
  const toWords = pipeline.toTokens.toWords();
  const counts = new WordCounts();
  let done = 0;
  let reported = 0;
  for await (const item of corpus) {
    for (const text of Array.isArray(item) ? item : [item]) {
      if (typeof text !== "string")
        throw invalidArgument(`a text to train on must be a string, not ${typeof text}`);
      toWords.run(text, counts, false);
      done += text.length;
      if (done - reported < CHARS_PER_REPORT) continue;
      reported = done;
      await report({ phase: "reading", done });
    }
  }
  await report({ phase: "reading", done });
  return counts;
}

function unkTokenOf({ stages }: Pipeline, options: TrainOptions): string | undefined {
  const model = new Fields(stages.definition.json.model, "model");
  const { verbatimId, vocabulary } = stages.model;
  if (verbatimId !== undefined) return options.unkToken ?? vocabulary.tokenOf(verbatimId) ?? "<unk>";
  return model.has("unk_token") ? model.string("unk_token") : undefined;
}

/** The caller's, and then any other that the model or the post-processor cannot do without. */
function chooseSpecialTokens(pipeline: Pipeline, options: TrainOptions): AddedToken[] {
  const current = pipeline.addedTokens.filter((token) => token.special);
  const chosen = options.specialTokens?.map((token) => addedTokenFrom(token, true)) ?? current;
  const slots = [...pipeline.slots(false, true), ...pipeline.slots(true, true)];
  const markers = slots.flatMap(({ content }) => (typeof content === "number" ? [] : content.tokens));
  const needed = new Set([unkTokenOf(pipeline, options) ?? [], markers].flat());
  for (const { content } of chosen) needed.delete(content);
  return [...chosen, ...[...needed].map((token) => addedTokenFrom(token, true))];
}

function briefFor(pipeline: Pipeline, options: TrainOptions, specialTokens: AddedToken[]): Brief {
  const { definition, normalizers, preTokenizers } = pipeline.stages;
  const model = new Fields(definition.json.model, "model");
  const isByteLevel = preTokenizers.includes(spellBytesStep) || normalizers.includes(byteSpeller());
  const fallbacks = model.boolean("byte_fallback", false)
    ? BYTE_CHARS.map((_, byte) => fallbackToken(byte))
    : [];
  return {
    options: new Fields(options, ""),
    model,
    reserved: [...new Set([...specialTokens.map((token) => token.content), ...fallbacks])],
    alphabet: codePoints([...(options.initialAlphabet ?? (isByteLevel ? BYTE_CHARS : []))].join("")),
    unkToken: unkTokenOf(pipeline, options),
  };
}
