export interface Sampling {
  /** 0 always takes the likeliest token. */
  readonly temperature: number;
  /** 0 keeps all tokens. */
  readonly topK: number;
  readonly topP: number;
  readonly seed: number;
}

/** A token this far below the best has less than one chance in ten billion. */
const NEGLIGIBLE_LOGIT = -24;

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

/** The `count` likeliest tokens of those above `floor`, best first. */
export function topTokens(logits: Float32Array, count: number, floor = -Infinity): number[] {
  const tokens: number[] = [];
  const prune = () => tokens.sort((a, b) => logits[b] - logits[a] || a - b).splice(count);
  let bar = floor;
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
export function logSumExp(logits: Float32Array, temperature = 1): number {
  const highest = logits[likeliest(logits)];
  let sum = 0;
  for (let token = 0; token < logits.length; token++) {
    const gap = (logits[token] - highest) / temperature;
    if (gap > NEGLIGIBLE_LOGIT) sum += Math.exp(gap);
  }
  return highest / temperature + Math.log(sum);
}

function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** The chance depends on nothing but the seed and the position, so drafts and replays do not disturb it. */
export function sample(logits: Float32Array, sampling: Sampling, position: number): number {
  const { temperature, seed } = sampling;
  const best = likeliest(logits);
  if (temperature === 0) return best;
  const chance =
    (scramble(scramble(scramble(seed) + seed / 2 ** 32) + scramble(position + 1)) >>> 0) / 2 ** 32;
  const tokens = candidates(logits, logits[best], sampling);
  const sums = new Float64Array(tokens.length);
  let sum = 0;
  for (let rank = 0; rank < tokens.length; rank++) {
    sum += Math.exp((logits[tokens[rank]] - logits[best]) / temperature);
    sums[rank] = sum;
  }
  const { topK, topP } = sampling;
  const whole =
    topP < 1 && topK === 0 ? Math.exp(logSumExp(logits, temperature) - logits[best] / temperature) : sum;
  const kept = sums.find((reached) => reached >= topP * whole) ?? sum;
  return tokens[sums.findIndex((reached) => reached > chance * kept)] ?? best;
}

/** Best first where only the best may be drawn. Sorting a whole vocabulary would take as long as the step. */
function candidates(
  logits: Float32Array,
  highest: number,
  { temperature, topK, topP }: Sampling,
): ArrayLike<number> {
  const floor = highest + temperature * NEGLIGIBLE_LOGIT;
  if (topK > 0) return topTokens(logits, topK, floor);
  // Tokens below this could not make up the part that top-p leaves out, even all together.
  const nucleusFloor = highest + temperature * Math.log((1 - topP) / logits.length);
  if (topP < 1) return topTokens(logits, logits.length, Math.max(floor, nucleusFloor));
  const tokens = new Int32Array(logits.length);
  let count = 0;
  for (let token = 0; token < logits.length; token++) if (logits[token] > floor) tokens[count++] = token;
  return tokens.subarray(0, count);
}
