import { fromValues } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatLayers, isLayerRange, leastServedLayers, missingLayers } from "../src/sessions/coverage.js";
import { History } from "../src/sessions/history.js";
import { cheapestChain } from "../src/sessions/spans.js";

const TOTAL = 12;
const seeded = { seed: 10 };
const parse = (text) =>
  Array.from(text.matchAll(/(\d+):(\d+)/g), ([, from, to]) => ({ from: +from, to: +to }));

test("there is a chain exactly when no layer is missing, and none is cheaper", () => {
  const span = fc
    .tuple(fc.nat(TOTAL - 1), fc.integer({ min: 1, max: TOTAL }), fc.nat(20))
    .map(([start, length, cost]) => {
      const from = Math.max(0, start - 3);
      return { cost, layers: { from, to: Math.min(TOTAL, from + length), total: TOTAL } };
    });
  const covers = (spans) =>
    missingLayers(
      spans.map(({ layers }) => layers),
      TOTAL,
    ).length === 0;
  const costOf = (spans) => spans.reduce((sum, { cost }) => sum + cost, 0);
  const property = fc.property(fc.array(span, { maxLength: 7 }), (spans) => {
    const subsets = spans.reduce((sets, each) => sets.flatMap((set) => [set, [...set, each]]), [[]]);
    const chain = cheapestChain(spans, ({ cost }) => cost);
    expect(chain ? costOf(chain) : Infinity).toBe(Math.min(...subsets.filter(covers).map(costOf)));
    if (chain) expect(covers(chain)).toBe(true);
  });
  fc.assert(property, seeded);
});

test.each([
  ["", 12, "0:12"],
  ["", 5, "0:5"],
  ["0:5", 5, "5:10"],
  ["0:5 5:10", 5, "10:12"],
  ["2:4 9:12", 12, "4:9"],
  ["0:6 0:6 6:12", 12, "6:12"],
])("beside '%s', a node with room for %i layers takes %s", (served, room, expected) => {
  expect(formatLayers([leastServedLayers(parse(served), TOTAL, ({ from, to }) => to - from <= room)])).toBe(
    expected,
  );
});

test("a malformed announcement is no range of layers", () => {
  const good = { model: "m", weights: "w", from: 0, to: 2, total: 4 };
  const bad = [{ total: 1e9 }, { from: -1 }, { to: 5 }, { to: 0 }, { to: "2" }, { model: {} }];
  expect([good, null, ...bad.map((fields) => ({ ...good, ...fields }))].filter(isLayerRange)).toEqual([good]);
});

test("a history reads back what was written last at each position", () => {
  const write = fc.tuple(fc.nat(4), fc.array(fc.nat(99), { minLength: 1 }));
  const property = fc.property(fc.array(write, { minLength: 1 }), fc.nat(), (writes, start) => {
    const history = new History();
    let expected = [];
    for (const [back, values] of writes) {
      const position = Math.max(0, expected.length - back);
      history.write(position, fromValues("INT32", [values.length], values));
      expected = [...expected.slice(0, position), ...values];
    }
    const from = start % expected.length;
    expect([...history.read(from, history.length).data]).toEqual(expected.slice(from));
  });
  fc.assert(property, seeded);
});
