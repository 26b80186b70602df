export interface Sampling {
  /** 0 always takes the likeliest token. */
  readonly temperature: number;
  /** 0 keeps all tokens. */
  readonly topK: number;
  readonly topP: number;
  readonly seed: number;
}

/** A token this far below the best has less than one chance in ten billion. */
const NEGLIGIBLE_GAP = 24;
const BINS_PER_UNIT = 64;

function likeliest(logits: Float32Array): number {
  let best = 0;
  let highest = logits[0];
  for (let token = 1; token < logits.length; token++) {
    if (logits[token] > highest) {
      highest = logits[token];
      best = token;
    }
  }
  return best;
}

/** The `count` likeliest tokens, best first. */
export function topTokens(logits: Float32Array, count: number): number[] {
  const tokens: number[] = [];
  const prune = () => tokens.sort((a, b) => logits[b] - logits[a] || a - b).splice(count);
  let bar = -Infinity;
  for (let token = 0; count > 0 && token < logits.length; token++) {
    if (logits[token] > bar && tokens.push(token) > 2 * count) {
      prune();
      bar = logits[tokens[count - 1]];
    }
  }
  prune();
  return tokens;
}

/** Subtract it from a logit to get the logarithm of a probability. */
export function logSumExp(logits: Float32Array): number {
  const highest = logits[likeliest(logits)];
  let sum = 0;
  for (let token = 0; token < logits.length; token++) {
    const gap = highest - logits[token];
    if (gap < NEGLIGIBLE_GAP) sum += Math.exp(-gap);
  }
  return highest + Math.log(sum);
}

function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** The chance depends on nothing but the seed and the position, so drafts and replays do not disturb it. */
export function sample(logits: Float32Array, sampling: Sampling, position: number): number {
  const { temperature, topK, topP, seed } = sampling;
  const best = likeliest(logits);
  if (temperature === 0) return best;
  const gapOf = (token: number) => (logits[best] - logits[token]) / temperature;
  const { tokens, mass } = topK > 0 ? weigh(topTokens(logits, topK), gapOf) : nucleus(logits, topP, gapOf);
  const sums = new Float64Array(tokens.length);
  let kept = 0;
  let count = 0;
  do {
    kept += Math.exp(-gapOf(tokens[count]));
    sums[count++] = kept;
  } while (count < tokens.length && kept < topP * mass);
  const bits = scramble(scramble(scramble(seed) + seed / 2 ** 32) + scramble(position + 1));
  const drawn = ((bits >>> 0) / 2 ** 32) * kept;
  return tokens[sums.findIndex((reached) => reached > drawn)];
}

function weigh(tokens: readonly number[], gapOf: (token: number) => number) {
  return { tokens, mass: tokens.reduce((sum, token) => sum + Math.exp(-gapOf(token)), 0) };
}

/**
 * The likeliest tokens, up to a little over `topP` of the mass of all. Sorting a vocabulary would take as long
 * as the step, so tokens are counted into bins, and only the bin in which the cut falls is put in order.
 */
function nucleus(logits: Float32Array, topP: number, gapOf: (token: number) => number) {
  const bins = new Uint16Array(logits.length);
  const masses = new Float64Array(NEGLIGIBLE_GAP * BINS_PER_UNIT);
  for (let token = 0; token < logits.length; token++) {
    const gap = Math.min(gapOf(token), NEGLIGIBLE_GAP);
    bins[token] = gap * BINS_PER_UNIT;
    if (gap < NEGLIGIBLE_GAP) masses[bins[token]] += Math.exp(-gap);
  }
  const mass = masses.reduce((sum, each) => sum + each);
  let cut = 0;
  for (let reached = masses[0]; reached < topP * mass; ) reached += masses[++cut];
  const tokens: number[] = [];
  const border: number[] = [];
  for (let token = 0; token < logits.length; token++) {
    if (bins[token] < cut) tokens.push(token);
    else if (bins[token] === cut) border.push(token);
  }
  return { tokens: tokens.concat(border.sort((a, b) => logits[b] - logits[a])), mass };
}
