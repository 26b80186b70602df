import type { StringList } from "../text/string-list.js";
import { numbered, type Trainer } from "./trainer.js";

function compareBytes({ bytes, starts }: StringList, left: number, right: number): number {
  const leftSize = starts[left + 1] - starts[left];
  const rightSize = starts[right + 1] - starts[right];
  for (let at = 0; at < leftSize && at < rightSize; at++) {
    const difference = bytes[starts[left] + at] - bytes[starts[right] + at];
    if (difference !== 0) return difference;
  }
  return leftSize - rightSize;
}

/** Keeps the most frequent words, and of equally frequent ones those that sort first. */
export const wordLevelTrainer: Trainer = ({ options, reserved }) => {
  const vocabSize = options.count("vocabSize", 30_000);
  const minFrequency = options.count("minFrequency", 0);
  return function* ({ list, counts }) {
    const ranked = Array.from({ length: list.count }, (_, word) => word)
      .filter((word) => counts[word] >= minFrequency)
      .sort((left, right) => counts[right] - counts[left] || compareBytes(list, left, right));
    const tokens = new Set(reserved);
    for (let rank = 0; rank < ranked.length && tokens.size < vocabSize; rank++)
      tokens.add(list.get(ranked[rank]));
    yield [1, 1];
    return { vocab: numbered(tokens) };
  };
};
