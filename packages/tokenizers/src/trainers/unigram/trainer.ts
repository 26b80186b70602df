import type { Trainer } from "../trainer.js";
import { countAlphabet } from "../word-counts.js";
import { PieceLearner } from "./learner.js";

/**
 * Pruning stops this far above the wanted size, and the least probable of the rest are then left out. With
 * Hugging Face's 1.1, unseen Japanese took 1.4% more tokens.
 */
const MARGIN = 1.25;

/** Starts from all recurring substrings, and drops the least useful in rounds. */
export const unigramTrainer: Trainer = ({ options, reserved, alphabet, unkToken }) => {
  const vocabSize = options.count("vocabSize", 8000);
  const maxLength = options.count("maxPieceLength", 16);
  const shrinking = options.number("shrinkingFactor", 0.75);
  const subIterations = options.count("subIterations", 2);
  if (shrinking <= 0 || shrinking >= 1) throw options.error("shrinkingFactor", "must be between 0 and 1");
  if (maxLength === 0) throw options.error("maxPieceLength", "must be 1 or more");

  return function* (counts) {
    const words = counts.toWords();
    const chars = [...countAlphabet(words).keys(), ...alphabet].map((char) => String.fromCodePoint(char));
    const required = new Set([...reserved, ...chars]);
    if (required.size > vocabSize) {
      throw options.error(
        "vocabSize",
        `must be ${required.size} or more, to hold the characters and special tokens`,
      );
    }
    const learner = new PieceLearner(words, maxLength);
    const goal = Math.floor(vocabSize * MARGIN);
    const roundsLeft = () =>
      Math.max(0, Math.ceil(Math.log(goal / learner.remaining.length) / Math.log(shrinking)));
    const rounds = roundsLeft() + 1;
    for (;;) {
      for (let step = 0; step < subIterations; step++) {
        yield [rounds - roundsLeft() - 1, rounds];
        learner.estimate();
      }
      if (learner.remaining.length <= goal) break;
      learner.prune(Math.max(goal, Math.floor(learner.remaining.length * shrinking)));
    }
    yield [rounds, rounds];

    const vocab = new Map(reserved.map((token) => [token, 0]));
    let room = vocabSize - required.size;
    let lowest = 0;
    for (const [token, score] of learner.scored()) {
      if (!vocab.has(token) && (required.has(token) || room-- > 0)) vocab.set(token, score);
      lowest = score;
    }
    for (const token of required) if (!vocab.has(token)) vocab.set(token, lowest);
    return { unk_id: reserved.indexOf(unkToken as string), vocab: [...vocab] };
  };
};
