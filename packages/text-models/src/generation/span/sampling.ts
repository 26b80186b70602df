export interface Sampling {
  /** 0 always takes the likeliest token. */
  readonly temperature: number;
  /** 0 keeps all tokens. */
  readonly topK: number;
  readonly topP: number;
  readonly seed: number;
}

/** Any lower leaves only the likeliest token a chance. */
const MIN_TEMPERATURE = 1e-20;
/** A token this far below the best has less than one chance in ten billion. */
const NEGLIGIBLE_GAP = 24;
const BINS_PER_UNIT = 64;
const BIN_COUNT = NEGLIGIBLE_GAP * BINS_PER_UNIT;
const BIN_WEIGHTS = Float64Array.from({ length: BIN_COUNT }, (_, bin) => Math.exp(-bin / BINS_PER_UNIT));

/** `Math.exp(-gap)` to within 3 parts in a billion, several times as fast. */
function weightOf(gap: number): number {
  if (!(gap < NEGLIGIBLE_GAP)) return 0;
  const bin = (gap * BINS_PER_UNIT) | 0;
  const rest = gap - bin / BINS_PER_UNIT;
  return BIN_WEIGHTS[bin] * (1 - rest * (1 - rest * (1 / 2 - rest * (1 / 6))));
}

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
  for (let token = 0; token < logits.length; token++) sum += weightOf(highest - logits[token]);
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
  if (temperature < MIN_TEMPERATURE) return likeliest(logits);
  const bits = scramble(scramble(scramble(seed) + seed / 2 ** 32) + scramble(position + 1));
  const chance = (bits >>> 0) / 2 ** 32;
  if (topK === 0 || topK >= logits.length) return drawFromNucleus(logits, 1 / temperature, topP, chance);
  const top = topTokens(logits, topK);
  const theirs = Float32Array.from(top, (token) => logits[token]);
  return top[drawFromNucleus(theirs, 1 / temperature, topP, chance)];
}

/**
 * Draws from the likeliest tokens that make up `topP` of the mass of all. Sorting a vocabulary would take as long
 * as the step, so tokens are counted into bins, and only the bin in which the cut falls is put in order.
 */
function drawFromNucleus(logits: Float32Array, sharpness: number, topP: number, chance: number): number {
  const best = likeliest(logits);
  const highest = logits[best];
  const masses = new Float64Array(BIN_COUNT);
  for (let token = 0; token < logits.length; token++) {
    const gap = (highest - logits[token]) * sharpness;
    if (gap < NEGLIGIBLE_GAP) masses[(gap * BINS_PER_UNIT) | 0] += weightOf(gap);
  }
  const wanted = topP * masses.reduce((sum, mass) => sum + mass);
  let cut = 0;
  let kept = 0;
  while (kept + masses[cut] < wanted) kept += masses[cut++];

  const cutGap = cut / BINS_PER_UNIT;
  const border: number[] = [];
  for (let token = 0; token < logits.length; token++)
    if (Math.floor((highest - logits[token]) * sharpness * BINS_PER_UNIT) === cut) border.push(token);
  const keptBorder: { token: number; reached: number }[] = [];
  for (const token of border.sort((a, b) => logits[b] - logits[a])) {
    kept += weightOf((highest - logits[token]) * sharpness);
    keptBorder.push({ token, reached: kept });
    if (kept >= wanted) break;
  }

  const drawn = chance * kept;
  for (let token = 0, reached = 0; token < logits.length; token++) {
    const gap = (highest - logits[token]) * sharpness;
    if (gap >= cutGap) continue;
    reached += weightOf(gap);
    if (reached > drawn) return token;
  }
  return keptBorder.find(({ reached }) => reached > drawn)?.token ?? best;
}
