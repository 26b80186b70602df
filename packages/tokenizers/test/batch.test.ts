import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { failure, letters, scratch, trained } from "./fixtures.js";

const tokenizer = await letters();

test("a batch is padded to its longest member when asked", async () => {
  const rows = async (options) =>
    (await tokenizer.encodeBatch(["a b", ""], options)).map(({ ids }) => [...ids]);
  expect(await rows()).toEqual([
    [2, 5, 6, 3],
    [2, 3],
  ]);
  expect(await rows({ padding: {} })).toEqual([
    [2, 5, 6, 3],
    [2, 3, 0, 0],
  ]);
  expect(await tokenizer.encodeBatch([])).toEqual([]);
});

test("a batch becomes padded int64 tensors", async () => {
  const tensors = await tokenizer.encodeTensors([["a", "b"], "c"]);
  expect(tensors.input_ids).toMatchObject({ dtype: "INT64", shape: [2, 5] });
  expect(Object.values(tensors).map(({ data }) => data.join(""))).toEqual([
    "2536327300",
    "1111111100",
    "0001100000",
  ]);
});

test("each member of a batch of several chunks is what it is alone, truncated or not", async () => {
  const inputs = Array.from({ length: 3000 }, (_, index) => {
    const text = "a b ".repeat(index % 5);
    return [text, [text, "c ".repeat(index % 7)], { words: [text, "d"] }][index % 3];
  });
  for (const truncation of [null, { maxLength: 9, stride: 1 }]) {
    const batch = await tokenizer.encodeBatch(inputs, { truncation });
    expect(JSON.stringify(batch)).toBe(
      JSON.stringify(inputs.map((input) => tokenizer.encode(input, { truncation }))),
    );
  }
  const noRoom = tokenizer.encodeBatch([""], { truncation: { maxLength: 1 } });
  await expect(noRoom).rejects.toEqual(failure("INVALID_ARGUMENT", "no room"));
});

test("a bad member or a signal fails the batch", async () => {
  await expect(tokenizer.encodeBatch(["a", 1])).rejects.toEqual(failure("INVALID_ARGUMENT", "an input"));
  const stopping = new AbortController();
  const batch = tokenizer.encodeBatch(Array(100).fill("a ".repeat(5000)), { signal: stopping.signal });
  stopping.abort();
  await expect(batch).rejects.toMatchObject({ code: "CANCELLED" });
});

test.each([true, false])(
  "with TOKENIZERS_PARALLELISM=%s, a used tokenizer works in a child and in a worker, and lets the process end",
  async (isParallel) => {
    const path = join(scratch(), "tokenizer.json");
    await (await trained("byteLevel")).save(path);
    const env = { ...process.env, TOKENIZER: path, TOKENIZERS_PARALLELISM: `${isParallel}` };
    const script = join(import.meta.dirname, "threads.mjs");
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [script], { env });
    const { own, ...others } = JSON.parse(stdout);
    expect(stderr).toBe("");
    expect(own.threads).toBe(Number(isParallel));
    expect(others).toEqual({ child: own, worker: own, leftIdle: isParallel });
  },
);
