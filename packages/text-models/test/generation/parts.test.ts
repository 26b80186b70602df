import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { quantizeTo4Bits, quantizeTo8Bits } from "../../src/generation/decoder/quantize.js";
import { AttentionCache } from "../../src/generation/span/attention-cache.js";
import { logSumExp, sample, topTokens } from "../../src/generation/span/sampling.js";
import { Answer } from "../../src/generation/text/answer.js";
import { Drafter } from "../../src/generation/text/drafter.js";

const seeded = { seed: 10, numRuns: 200 };
const hundredths = fc.integer({ min: -300, max: 300 }).map((value) => value / 100);

describe("quantisers", () => {
  const BLOCK = 32;
  const rows = fc
    .array(hundredths, { minLength: 6 * BLOCK, maxLength: 6 * BLOCK })
    .map((list) => Float32Array.from(list));
  const blockOf = (i) => Math.floor(i / BLOCK);

  test("8 bits miss no weight by more than half a step", () => {
    const property = fc.property(rows, (weights) => {
      const { levels, scales } = quantizeTo8Bits(weights, BLOCK);
      return weights.every(
        (weight, i) => Math.abs((levels[i] - 128) * scales[blockOf(i)] - weight) <= 3 / 253,
      );
    });
    fc.assert(property, seeded);
  });

  test("4 bits beat plain rounding, also in rows with an odd number of blocks", () => {
    const nibble = (bytes, i) => (bytes[i >> 1] >> (4 * (i & 1))) & 15;
    const errors = { searched: 0, plain: 0 };
    for (const weights of fc.sample(rows, seeded)) {
      const { levels, scales, zeroPoints } = quantizeTo4Bits(weights, BLOCK, 3 * BLOCK);
      for (const [i, weight] of weights.entries()) {
        const block = blockOf(i);
        const zero = nibble(zeroPoints, block < 3 ? block : block + 1);
        const unit = Math.max(...weights.subarray(block * BLOCK, (block + 1) * BLOCK).map(Math.abs)) / 7;
        errors.searched += ((nibble(levels, i) - zero) * scales[block] - weight) ** 2;
        errors.plain += (Math.round(weight / unit) * unit - weight) ** 2;
      }
    }
    expect(errors.searched).toBeLessThan(0.9 * errors.plain);
  });

  test("a block of zeros stays zero", () => {
    const zeros = new Float32Array(BLOCK);
    expect([...quantizeTo8Bits(zeros, BLOCK).scales, ...quantizeTo4Bits(zeros, BLOCK, BLOCK).scales]).toEqual(
      [0, 0],
    );
  });
});

describe("sampling", () => {
  const logits = Float32Array.from([0.1, 0.4, 0.2, 0.3], Math.log);
  const DRAWS = 20_000;

  test.each([
    [{}, [0.1, 0.4, 0.2, 0.3]],
    [{ temperature: 0 }, [0, 1, 0, 0]],
    [{ temperature: 1e-30 }, [0, 1, 0, 0]],
    [{ temperature: 0.5 }, [1 / 30, 16 / 30, 4 / 30, 9 / 30]],
    [{ topK: 2 }, [0, 4 / 7, 0, 3 / 7]],
    [{ topP: 0.75 }, [0, 4 / 9, 2 / 9, 3 / 9]],
    [{ topP: 0 }, [0, 1, 0, 0]],
    [{ topK: 3, topP: 0.75 }, [0, 4 / 7, 0, 3 / 7]],
  ])("%o draws in the right proportions", (settings, expected) => {
    const shares = [0, 0, 0, 0];
    for (let draw = 0; draw < DRAWS; draw++)
      shares[
        sample(
          logits,
          { temperature: 1, topK: 0, topP: 1, seed: draw % 100, ...settings },
          Math.floor(draw / 100),
        )
      ] += 1 / DRAWS;
    for (const [token, share] of shares.entries())
      expect(Math.abs(share - expected[token])).toBeLessThan(expected[token] ? 0.012 : 1e-9);
  });

  test("log probabilities add up to 1", () => {
    const property = fc.property(fc.array(hundredths, { minLength: 1, size: "medium" }), (list) => {
      const spread = Float32Array.from(list, (logit) => 10 * logit);
      const normalizer = logSumExp(spread);
      expect(spread.reduce((sum, logit) => sum + Math.exp(logit - normalizer), 0)).toBeCloseTo(1, 7);
    });
    fc.assert(property, seeded);
  });

  test("the top tokens are those of a full sort", () => {
    const property = fc.property(fc.array(hundredths, { size: "medium" }), fc.nat(12), (list, count) => {
      const sorted = [...list.keys()].sort((a, b) => list[b] - list[a]);
      expect(topTokens(Float32Array.from(list), count)).toEqual(sorted.slice(0, count));
    });
    fc.assert(property, seeded);
  });
});

describe("the attention cache", () => {
  const shape = { parts: 2, keyHeads: 2, headWidth: 2, contextLength: 4096 };
  const BYTES_PER_TOKEN = 32;
  /** Where each part and head of a row keeps its tokens. */
  const headsOf = ({ parts, capacity }, row) =>
    parts.flatMap((part) => [0, 1].map((head) => part.subarray((2 * row + head) * capacity * 2)));

  test("keeps each session's rows through any batches, rewinds and closes", () => {
    const action = fc.record({
      ids: fc.uniqueArray(fc.constantFrom(..."abcde"), { minLength: 1 }),
      tokens: fc.constantFrom(1, 1, 1, 40, 200),
      rewind: fc.constantFrom(0, 0, 0, 3, 500),
      closes: fc.constantFrom(false, false, false, false, true),
    });
    const property = fc.property(
      fc
        .array(action, { maxLength: 30, size: "max" })
        .filter((list) => list.reduce((sum, { tokens }) => sum + tokens, 0) < 4096),
      (actions) => {
        const cache = new AttentionCache(shape, 2 ** 24);
        const expected = new Map();
        for (const [turn, { ids, tokens, rewind, closes }] of actions.entries()) {
          const kept = ids.map((id) => (expected.get(id) ?? []).slice(0, -2 * rewind || undefined));
          const { slab, rows } = cache.place(
            ids.map((session, index) => ({ session, position: kept[index].length / 2, tokens })),
          );
          for (const [index, row] of rows.entries()) {
            const added = Array.from(
              { length: 2 * tokens },
              (_, cell) => 10_000 * turn + 1000 * index + cell,
            );
            const cells = [...kept[index], ...added];
            for (const [number, head] of headsOf(slab, row).entries()) {
              head.set(
                added.map((cell) => cell + number / 4),
                kept[index].length,
              );
              expect(cells.every((cell, at) => head[at] === cell + number / 4)).toBe(true);
            }
            slab.tenants[row].length = cells.length / 2;
            expected.set(ids[index], cells);
          }
          if (closes && expected.delete(ids[0])) cache.close(ids[0]);
        }
        cache.closeIdle(0);
        expect(cache.usage).toMatchObject({ sessions: 0, bytes: 0 });
      },
    );
    fc.assert(property, { ...seeded, numRuns: 100 });
  });

  test("refuses what is over its budget, and drops only idle sessions to make room", ({ onTestFinished }) => {
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => vi.useRealTimers());
    const cache = new AttentionCache(shape, 128 * BYTES_PER_TOKEN);
    const place = (session, tokens, position = 0) => cache.place([{ session, position, tokens }]);
    expect(() => place("a", 129)).toThrow(/--cache-memory/);
    place("a", 64).slab.tenants[0].length = 1;
    place("b", 64);
    expect(() => place("c", 1)).toThrow(/cache is full/);
    vi.advanceTimersByTime(5000);
    place("c", 1);
    expect(cache.usage).toMatchObject({ sessions: 2, bytes: 128 * BYTES_PER_TOKEN });
    expect(() => place("a", 1, 1)).toThrow(expect.objectContaining({ code: "NOT_FOUND" }));
  });
});

test("an answer ends before the first stop string, and no part of one is ever sent", () => {
  const word = fc.string({ unit: fc.constantFrom(..."abc"), minLength: 1, maxLength: 4 });
  const property = fc.property(fc.array(word), fc.array(word, { maxLength: 3 }), (tokens, stops) => {
    const tokenizer = { decodeStream: () => ({ step: (id) => tokens[id], flush: () => "" }) };
    const answer = new Answer({ tokenizer, endTokens: new Set() }, { prompt: [], stops });
    let [sent, expected] = ["", ""];
    for (const [token, text] of tokens.entries()) {
      answer.add({ token });
      expected += text;
      const found = stops.map((stop) => expected.indexOf(stop)).filter((at) => at >= 0);
      expect(answer.stopped).toBe(found.length > 0);
      if (answer.stopped) expected = expected.slice(0, Math.min(...found));
      if (answer.stopped) break;
      sent += answer.take(false).text;
    }
    expect(sent + answer.take(true).text).toBe(expected);
  });
  fc.assert(property, seeded);
});

test("drafts grow while a copy holds, and stop where guesses keep failing", () => {
  const source = Array.from({ length: 100 }, (_, index) => index);
  const copier = new Drafter(source);
  for (const token of source.slice(0, 40)) copier.add(token);
  expect(copier.propose(10)).toEqual(source.slice(40, 50));
  const wanderer = new Drafter(source);
  for (let start = 90; start > 0; start -= 10)
    for (const token of source.slice(start, start + 3)) wanderer.add(token);
  expect(wanderer.propose(10)).toEqual([]);
});
