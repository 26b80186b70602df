import { ModelStatistics } from "@pollen-ml/model-runtime";
import { expect, test } from "vitest";
import { LoadHistory } from "../src/job/pages/load-history.js";
import { tryModel } from "../src/job/pages/trial.js";
import { exampleModels, serve } from "./harness.js";

const { signal } = new AbortController();

/** A model that answers with its inputs, `times` times. */
const echo = (inputs, times = 1) => ({
  info: { name: "echo", inputs },
  async *stream(request) {
    for (let sent = 0; sent < times; sent++) yield { outputs: request.inputs };
  },
});

test.each([
  [
    "FP32",
    [-1, 2],
    "[[1, 2],\r\n [3, 4.5]]",
    [
      ["1", "2"],
      ["3", "4.5"],
    ],
  ],
  ["FP16", [-1, 2], " 1, 2 ", [["1", "2"]]],
  ["INT64", [-1], "[9007199254740993]", [["9007199254740993"]]],
  ["INT32", [-1, 3], "", [["1", "1", "1"]]],
  ["BOOL", [], "false", [["false"]]],
  ["BYTES", [-1, 1], "[CLS] 12, <b>", [["[CLS] 12, <b>"]]],
  ["BYTES", [-1, 1], '["é", "b"]', [["é"], ["b"]]],
])("a field of %s %j reads %j", async (dtype, shape, text, rows) => {
  const { responses } = await tryModel(echo([{ name: "x", dtype, shape }]), { x: text }, signal);
  expect(responses).toMatchObject([{ outputs: [{ name: "x", dtype, rows }] }]);
});

test.each([
  [[-1, -1], "[[1, 2], [3]]", /input 'x': expected every list along axis 1 to hold 2/],
  [[-1], "1; 2", /input 'x' is not JSON/],
  [[4096, 4096], "", /over the limit/],
])("a field of shape %j refuses %j", async (shape, text, message) => {
  const model = echo([{ name: "x", dtype: "FP32", shape }]);
  await expect(tryModel(model, { x: text }, signal)).rejects.toThrow(message);
});

test("an empty optional field is left out, and an endless stream is cut off", async () => {
  const trial = await tryModel(
    echo([{ name: "x", dtype: "FP32", shape: [1], optional: true }], Infinity),
    { x: " " },
    signal,
  );
  expect([trial.truncated, trial.responses.length, trial.responses[0].outputs]).toEqual([true, 64, []]);
});

test("a model's load is kept by the second, for five minutes", () => {
  const model = { statistics: new ModelStatistics() };
  const history = new LoadHistory();
  history.record([model], 10_000);
  model.statistics.success.add(5, 6);
  for (const rows of [2, 4]) model.statistics.recordExecution(rows, rows, 1);
  history.record([model], 12_000);
  expect(history.samplesOf(model)).toEqual([
    [10_000, 0, null, null],
    [12_000, 3, 5, 3],
  ]);
  for (let second = 13; second < 1000; second++) history.record([model], 1000 * second);
  expect(history.samplesOf(model)).toHaveLength(300);
});

test("the pages' routes are behind the dashboard's checks", async () => {
  const { url, token } = (await serve([exampleModels])).dashboard;
  const authorization = `Bearer ${token}`;
  for (const [path, body] of [["status"], ["models/add_sub/1"], ["models/add_sub/1", "{}"]]) {
    const statusWith = async (headers) =>
      (await fetch(`${url}/pollen/${path}`, { method: body ? "POST" : "GET", body, headers })).status;
    const attempts = [{}, { authorization, origin: "http://other.test" }, { authorization }];
    expect(await Promise.all(attempts.map(statusWith))).toEqual([401, 403, 200]);
  }
});
