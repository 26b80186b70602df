import {
  CODEBOOK_BYTES,
  CODES,
  checkCodebookLength,
  LENGTH_BYTES,
  lookUp,
  readFloats,
  readLength,
  writeLength,
} from "./codebook.js";
import { type Compressor, checkBufferLength, checkFinite, moments } from "./compressor.js";

const HEADER_BYTES = LENGTH_BYTES + CODEBOOK_BYTES;
const RANGE_IN_SIGMAS = 6;
/** 256 samples for each bucket place its borders to within a few percent of its width. */
const QUANTILE_SAMPLES = 65_536;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

function averageBuckets(values: Float32Array, codes: Uint8Array, codebook: Float32Array): void {
  const sums = new Float64Array(CODES);
  const counts = new Int32Array(CODES);
  for (let i = 0; i < values.length; i++) {
    const code = codes[i];
    sums[code] += values[i];
    counts[code]++;
  }
  for (let code = 0; code < CODES; code++) {
    checkFinite(sums[code]);
    codebook[code] = sums[code] / Math.max(1, counts[code]);
  }
}

/** Layout: the codebook's length, the mean of each bucket, and each element's bucket. */
function bucketMeans(assign: (values: Float32Array, codes: Uint8Array) => void): Compressor {
  return {
    compress(values) {
      const buffer = new Uint8Array(HEADER_BYTES + values.length);
      const codes = buffer.subarray(HEADER_BYTES);
      writeLength(buffer, 0, CODES);
      assign(values, codes);
      averageBuckets(values, codes, new Float32Array(buffer.buffer, LENGTH_BYTES, CODES));
      return buffer;
    },
    expand(buffer, shape) {
      checkCodebookLength(readLength(buffer, 0));
      const values = new Float32Array(checkBufferLength(buffer, shape, 1, HEADER_BYTES));
      lookUp(buffer.subarray(HEADER_BYTES), readFloats(buffer, LENGTH_BYTES, CODES), 1, values);
      return values;
    },
  };
}

export const uniform = bucketMeans((values, codes) => {
  const { mean, squaredDeviations } = moments(values);
  const sigma = Math.sqrt(squaredDeviations / Math.max(1, values.length - 1));
  const scale = sigma > 0 ? CODES / (RANGE_IN_SIGMAS * sigma) : 0;
  // Stores through this view round and clamp.
  const clamped = new Uint8ClampedArray(codes.buffer, codes.byteOffset, codes.length);
  for (let i = 0; i < values.length; i++) clamped[i] = (values[i] - mean) * scale + CODES / 2;
});

function sample(values: Float32Array): Float32Array {
  if (values.length <= QUANTILE_SAMPLES) return new Float32Array(values);
  const samples = new Float32Array(QUANTILE_SAMPLES);
  const stride = values.length / QUANTILE_SAMPLES;
  // A fixed stride could land on the same column of every row.
  for (let i = 0; i < samples.length; i++)
    samples[i] = values[Math.floor((i + ((i * GOLDEN_RATIO) % 1)) * stride)];
  return samples;
}

/** Gives each value the number of the 255 sorted `borders` below it, by a search without branches. */
function bucketize(values: Float32Array, borders: Float32Array, codes: Uint8Array): void {
  for (let i = 0, count = values.length; i < count; i++) {
    const value = values[i];
    let code = +(value > borders[127]) << 7;
    code |= +(value > borders[code | 63]) << 6;
    code |= +(value > borders[code | 31]) << 5;
    code |= +(value > borders[code | 15]) << 4;
    code |= +(value > borders[code | 7]) << 3;
    code |= +(value > borders[code | 3]) << 2;
    code |= +(value > borders[code | 1]) << 1;
    codes[i] = code | +(value > borders[code]);
  }
}

export const quantile = bucketMeans((values, codes) => {
  const sorted = sample(values).sort();
  const borders = Float32Array.from(
    { length: CODES - 1 },
    (_, index) => sorted[Math.floor(((index + 1) * sorted.length) / CODES)],
  );
  bucketize(values, borders, codes);
});
