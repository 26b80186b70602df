import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { fromNpy, fromValues, toNpy } from "@pollen-ml/tensor-serialization";
import { expect, test } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

async function nodeWith(...args) {
  const cwd = scratch();
  const node = await serve(args);
  const run = (words, input) => pollen(["infer", ...words, "--data-dir", node.dataDir], { cwd, input });
  async function print(words, input) {
    const { code, stdout, stderr } = await run(words, input);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return stdout;
  }
  return { ...node, cwd, run, print, infer: async (...call) => JSON.parse(await print(...call)) };
}

test("JSON goes in by name, by position, as an object or as a request, and keeps its batch axis", async () => {
  const { cwd, grpc, infer } = await nodeWith(exampleModels, "--token", "secret");
  const sums = { add: [4, 6], sub: [-2, -2] };
  writeFileSync(join(cwd, "in.json"), '\uFEFF{"b": [3, 4],\r\n"a": [1, 2]}\r\n');
  expect(await infer(["add_sub", "b=[3,4]", "[1,2]"])).toEqual(sums);
  expect(await infer(["add_sub", "in.json", "--url", grpc, "--token", "secret"])).toEqual(sums);
  expect(await infer(["add_sub", "--output", "add"], '{"a": [[1], [2]], "b": [[3], [4]]}')).toEqual({
    add: [[4], [6]],
  });

  const tensor = (name, data) => ({ name, datatype: "FP32", shape: [1, 2], data });
  const request = JSON.stringify({ inputs: [tensor("a", [[1, 2]]), tensor("b", [3, 4])] });
  expect(await infer(["add_sub", request, "--json", "--parameter", "priority=1"])).toEqual({
    model_name: "add_sub",
    outputs: [tensor("add", sums.add), tensor("sub", sums.sub)],
  });
});

test(".npy files go in, converted to the model's type, and come out", async () => {
  const { cwd, print } = await nodeWith(exampleModels);
  writeFileSync(join(cwd, "a.npy"), toNpy(fromValues("FP64", [2, 1], [0.5, 2])));
  const paths = await print(
    ["add_sub", "a.npy", "b=-", "--out-dir", "out"],
    toNpy(fromValues("FP32", [2, 1], [1, 1])),
  );
  expect(paths).toBe(`${join("out", "add.npy")}\n${join("out", "sub.npy")}\n`);
  expect(fromNpy(readFileSync(join(cwd, "out/sub.npy")))).toEqual(fromValues("FP32", [2, 1], [-0.5, 1]));
});

test("64-bit integers and text are exact, and an output's name cannot leave the folder", async () => {
  const graph = new OnnxGraph("echo");
  graph.output("../count", "INT64", [1], graph.input("n", "INT64", [1]));
  graph.output("said", "BYTES", [1], graph.input("text", "BYTES", [1]));
  const path = join(scratch(), "echo.onnx");
  await graph.save(path);
  const { cwd, print } = await nodeWith(path);
  const words = ["echo", "n=9007199254740993", 'text="a=é"'];
  expect(await print(words)).toBe('{\n  "../count": [9007199254740993],\n  "said": ["a=é"]\n}\n');
  await print([...words, "--out-dir", "out"]);
  expect(readdirSync(join(cwd, "out"))).toEqual(["..%2Fcount.npy", "said.npy"]);
});

test("a mistake ends with one line that names it", async () => {
  const { run } = await nodeWith(exampleModels);
  for (const [words, message] of [
    [["nope", "[1]"], "is not serving model 'nope'"],
    [["add_sub", "[1]", "[1]", "--model-version", "2"], "'add_sub' version 2"],
    [["add_sub", "a=[1]"], "input 'b' is missing"],
    [["add_sub", "a=[1]", "a=[1]"], "input 'a' is given twice"],
    [["add_sub", "1", "2", "3"], "got 3 inputs, but the model takes 'a', 'b'"],
    [["add_sub", "a=gone.npy"], "cannot read 'gone.npy': there is no such file"],
    [["add_sub", "a=[1,"], "cannot read '[1,'"],
    [["add_sub", "[[[1]]]", "[[1]]"], "input 'a' of model 'add_sub': expected shape [-1,-1], got [1,1,1]"],
    [["add_sub", "1", "2", "--parameter", "priority=high"], "parameter 'priority'"],
  ]) {
    const { code, stdout, stderr } = await run(words);
    expect([code, stdout, stderr.split("\n")]).toEqual([1, "", [expect.stringContaining(message), ""]]);
  }
});
