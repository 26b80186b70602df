// Subword regularization: a path is drawn with a weight of its probability to the power `alpha`.
import { forEachToken, type Path, type Scored } from "./lattice.js";

const emptyPath = (word: Uint8Array): Path => ({
  starts: new Int32Array(word.length + 1),
  ids: new Int32Array(word.length + 1),
});

function addLogs(left: number, right: number): number {
  return Math.max(left, right) + Math.log1p(Math.exp(-Math.abs(left - right)));
}

/** Draws from all paths. Each position keeps one of the tokens that end there, in proportion to its weight. */
export function sampleAll(model: Scored, word: Uint8Array, alpha: number): Path {
  const path = emptyPath(word);
  const totals = new Float64Array(word.length + 1).fill(-Infinity, 1);
  forEachToken(model, word, (from, to, id, score) => {
    const weight = totals[from] + alpha * score;
    totals[to] = addLogs(totals[to], weight);
    if (Math.random() >= Math.exp(weight - totals[to])) return;
    path.starts[to] = from;
    path.ids[to] = id;
  });
  return path;
}

interface Hypothesis {
  readonly end: number;
  readonly id: number;
  readonly score: number;
  readonly before?: Hypothesis;
}

/** Draws from the `count` best paths. */
export function sampleBest(model: Scored, word: Uint8Array, alpha: number, count: number): Path {
  const endingAt: Hypothesis[][] = [[{ end: 0, id: 0, score: 0 }]];
  forEachToken(model, word, (from, end, id, score) => {
    const longer = endingAt[from].map((before) => ({ end, id, score: before.score + score, before }));
    endingAt[end] = [...(endingAt[end] ?? []), ...longer].sort((a, b) => b.score - a.score).slice(0, count);
  });
  let total = -Infinity;
  let drawn = endingAt[word.length].reduce((kept, candidate) => {
    total = addLogs(total, alpha * candidate.score);
    return Math.random() < Math.exp(alpha * candidate.score - total) ? candidate : kept;
  }, endingAt[word.length][0]);
  const path = emptyPath(word);
  for (; drawn.before; drawn = drawn.before) {
    path.starts[drawn.end] = drawn.before.end;
    path.ids[drawn.end] = drawn.id;
  }
  return path;
}
