import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { downloadFile } from "@pollen-ml/hub";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { perfAnalyzer } from "../../support/perf-analyzer.js";
import { startPollen } from "../../support/pollen.js";
import { writePollenModels } from "./models.js";
import { runPeer } from "./peer.js";

const COMMON_CHECKS = [
  "health_and_metadata",
  "binary",
  "every_dtype",
  "compression",
  "concurrent_callers",
  "statistics",
  "repository",
];
const repository = mkdtempSync(join(tmpdir(), "pollen-models-"));
let pollen;

beforeAll(async () => {
  writePollenModels(repository);
  pollen = await startPollen([repository, "--model-control-mode", "explicit", "--load-model", "*"]);
});

afterAll(async () => {
  await pollen?.stop();
  rmSync(repository, { recursive: true });
});

describe.each([
  ["http", ["json_tensors"]],
  ["http.aio", ["json_tensors"]],
  ["grpc", ["streaming", "typed_contents"]],
  ["grpc.aio", ["streaming"]],
])("tritonclient.%s", (form, checks) => {
  test.each([...checks, ...COMMON_CHECKS])("%s", async (check) => {
    expect(await runPeer("stock_client.py", check, form, pollen[form.slice(0, 4)])).toBe("passed");
  });
});

test.each(["http", "grpc"])("PyTriton's clients over %s", async (protocol) => {
  const sample = { add: [[11], [22]], sub: [[-9], [-18]] };
  expect(await runPeer("pytriton_client.py", `${protocol}://${pollen[protocol]}`)).toEqual({
    max_batch_size: 16,
    sample,
    asyncio: sample,
    future: sample,
    batch: { add: [[[11]], [[22]]], sub: [[[-9]], [[-18]]] },
    wrong_dtype: "PyTritonClientInferenceServerError",
    unbatched_sample: { add: [11], sub: [-9] },
    unbatched_batch: "PyTritonClientModelDoesntSupportBatchingError",
    absent: "PyTritonClientTimeoutError",
  });
});

test.each([
  ["http", []],
  ["http", ["--input-tensor-format=json", "--output-tensor-format=json"]],
  ["grpc", []],
  ["grpc", ["--streaming"]],
])("perf_analyzer over %s %j", async (protocol, args) => {
  const shapes = { a: [16, 1], b: [16, 1] };
  const options = {
    address: pollen[protocol],
    protocol,
    model: "AddSub",
    shapes,
    concurrency: 4,
    batchSize: 2,
  };
  expect(await perfAnalyzer({ ...options, windowMs: 300, args })).toBeGreaterThan(0);
});

test("MiniLM from the hub matches Python onnxruntime within 1e-4, alone and batched", async () => {
  const id = "Xenova/all-MiniLM-L6-v2";
  const node = await startPollen([id]);
  onTestFinished(() => node.stop());
  const differences = await runPeer(
    "minilm.py",
    await downloadFile(id, "onnx/model.onnx"),
    node.http,
    node.grpc,
  );
  expect(differences.map((difference) => difference < 1e-4)).toEqual([true, true]);
});
