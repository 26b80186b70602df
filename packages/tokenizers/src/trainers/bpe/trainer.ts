import { type Brief, numbered, type Trainer } from "../trainer.js";
import { countAlphabet, type Words } from "../word-counts.js";
import { MergeLearner } from "./learner.js";

const MERGES_PER_STEP = 100;

/** The most frequent characters, in the order of their code points. */
function chooseAlphabet(words: Words, required: Brief["alphabet"], limit: number): string[] {
  const counts = countAlphabet(words);
  for (const char of required) counts.set(char, Number.MAX_VALUE);
  const kept = [...counts].sort((left, right) => right[1] - left[1] || left[0] - right[0]).slice(0, limit);
  return kept.sort((left, right) => left[0] - right[0]).map(([char]) => String.fromCodePoint(char));
}

function mergingTrainer(
  { options, model, reserved, alphabet }: Brief,
  defaultPrefix: string,
): ReturnType<Trainer> {
  const vocabSize = options.count("vocabSize", 30_000);
  const minFrequency = options.count("minFrequency", 0);
  const limitAlphabet = options.count("limitAlphabet", Infinity);
  const prefix = options.string(
    "continuingSubwordPrefix",
    model.string("continuing_subword_prefix", defaultPrefix),
  );
  const suffix = options.string("endOfWordSuffix", model.string("end_of_word_suffix", ""));
  const maxTokenLength = options.count("maxTokenLength", Infinity);
  return function* (counts) {
    const words = counts.toWords();
    const firstTokens = [...reserved, ...chooseAlphabet(words, alphabet, limitAlphabet)];
    const learner = new MergeLearner(words, firstTokens, { prefix, suffix, maxTokenLength });
    const merges: [string, string][] = [];
    while (learner.tokens.length < vocabSize) {
      const merge = learner.mergeNext(minFrequency);
      if (!merge) break;
      if (merges.push(merge) % MERGES_PER_STEP === 0) yield [learner.tokens.length, vocabSize];
    }
    yield [vocabSize, vocabSize];
    return {
      continuing_subword_prefix: prefix || null,
      end_of_word_suffix: suffix || null,
      vocab: numbered(learner.tokens),
      merges,
    };
  };
}

export const bpeTrainer: Trainer = (brief) => mergingTrainer(brief, "");

/** A WordPiece vocabulary is learned as BPE with a prefix. */
export const wordPieceTrainer: Trainer = (brief) => {
  const learn = mergingTrainer(brief, "##");
  return function* (counts) {
    const { vocab, continuing_subword_prefix: prefix } = yield* learn(counts);
    return { continuing_subword_prefix: prefix ?? "", vocab };
  };
};
