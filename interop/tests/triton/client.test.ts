import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ARRAY_TYPES, fromRaw, fromValues, toValues } from "@pollen-ml/tensor-serialization";
import {
  InferenceServerError,
  ModelClient,
  ModelConfigGenerator,
  ModelConfigParser,
  ModelDoesntSupportBatchingError,
  ModelUnavailableError,
  parseConfigJson,
  parseConfigText,
  TritonModelConfig,
} from "@pollen-ml/triton-bridge";
import protobuf from "protobufjs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startTriton } from "../../support/triton.js";
import { ECHO_DTYPES, writeTritonModels } from "./models.js";
import { runPeer } from "./peer.js";

const specs = (...names) => names.map((name) => ({ name, dtype: "FP32", shape: [-1, 1] }));
const policy = {
  timeoutAction: "DELAY",
  defaultTimeoutMicroseconds: 5_000_000_000,
  allowTimeoutOverride: true,
  maxQueueSize: 9,
};
const warmupInput = { dtype: "FP32", shape: [2, 1], zeroData: true };
const GENERATED = new TritonModelConfig({
  modelName: "Generated",
  maxBatchSize: 16,
  inputs: specs("a", "b"),
  outputs: specs("add", "sub"),
  instanceGroup: { KIND_CPU: 1 },
  backendParameters: { note: 'a "quoted"\nvalue, é' },
  batcher: {
    maxQueueDelayMicroseconds: 10,
    preferredBatchSize: [2, 4],
    preserveOrdering: false,
    priorityLevels: 2,
    defaultPriorityLevel: 1,
    defaultQueuePolicy: policy,
    priorityQueuePolicy: { 2: policy },
  },
  modelWarmup: [{ name: "zeros", batchSize: 1, count: 1, inputs: { a: warmupInput, b: warmupInput } }],
});

const repository = mkdtempSync(join(tmpdir(), "pollen-triton-"));
let triton;

beforeAll(async () => {
  writeTritonModels(repository);
  cpSync(join(repository, "AddSub/1"), join(repository, "Generated/1"), { recursive: true });
  await new ModelConfigGenerator(GENERATED).toFile(join(repository, "Generated/config.pbtxt"));
  triton = await startTriton(repository, ["--model-control-mode=explicit", "--load-model=*"]);
});

afterAll(async () => {
  await triton?.stop();
  rmSync(repository, { recursive: true });
});

describe.each(["http", "grpc"])("ModelClient against real Triton over %s", (protocol) => {
  function clientOf(name, options) {
    const client = new ModelClient(`${protocol}://${triton[protocol]}`, name, options);
    onTestFinished(() => client.close());
    return client;
  }

  test("runs both forms of AddSub", async () => {
    const [batching, plain] = [clientOf("AddSub", { modelVersion: "1" }), clientOf("AddSubNoBatch")];
    expect(
      (
        await batching.inferSample([
          [1, 2],
          [3, 4],
        ])
      ).add,
    ).toEqual(fromValues("FP32", [2, 1], [4, 6]));
    expect(
      (
        await batching.inferBatch([
          [[[1]], [[2]]],
          [[[5]], [[5]]],
        ])
      ).sub,
    ).toEqual(fromValues("FP32", [2, 1, 1], [-4, -3]));
    expect(await plain.inferSample({ a: 1, b: 2 }, { outputs: ["sub"] })).toEqual({
      sub: fromValues("FP32", [1], [-1]),
    });
    await expect(plain.inferBatch([1, 2])).rejects.toThrow(ModelDoesntSupportBatchingError);
    expect(await plain.infer([1, 2])).toMatchObject({
      id: "1",
      modelName: "AddSubNoBatch",
      modelVersion: "1",
    });
  });

  test("carries every dtype and kind of parameter", async () => {
    const bytes = Uint8Array.from({ length: 16 }, (_, i) => 240 - i * 13);
    const sample = (dtype) => {
      if (dtype === "BYTES") return fromValues(dtype, [3], ["é", "", bytes]);
      if (dtype === "BOOL") return fromValues(dtype, [3], [true, false, true]);
      return fromRaw(dtype, [bytes.length / ARRAY_TYPES[dtype].BYTES_PER_ELEMENT], bytes);
    };
    const parameters = { flag: true, count: -3, ratio: 0.5, text: "é" };
    const outputs = await clientOf("Echo").inferSample(ECHO_DTYPES.map(sample), { parameters });
    for (const dtype of ECHO_DTYPES) expect(outputs[`out_${dtype}`]).toEqual(sample(dtype));
    expect(JSON.parse(toValues(outputs.parameters)[0])).toEqual(parameters);
  });

  test("64 callers get their own rows, up to 8 MB each way", async () => {
    const client = clientOf("AddSub");
    await Promise.all(
      Array.from({ length: 64 }, async (_, caller) => {
        const data = new Float32Array(caller % 16 ? 16 : 1_000_000).fill(caller);
        const { add } = await client.inferSample([data, data]);
        expect([add.data.length, add.data.every((sum) => sum === 2 * caller)]).toEqual([data.length, true]);
      }),
    );
  });

  test("reads back the config that our generator wrote", async () => {
    expect(await clientOf("Generated").modelConfig()).toEqual(GENERATED);
  });

  test("reports Triton's refusals and absent models", async () => {
    const wrong = fromValues("INT32", [1], [1]);
    const refused = clientOf("AddSubNoBatch").inferSample([wrong, wrong]);
    await expect(refused).rejects.toThrow(InferenceServerError);
    await expect(refused).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("INT32"),
    });
    for (const client of [clientOf("Absent"), clientOf("AddSub", { modelVersion: "2" })]) {
      await expect(client.waitForModel({ timeoutMs: 2000 })).rejects.toThrow(ModelUnavailableError);
    }
  });

  test("unloads, and loads with another config while a caller waits", async () => {
    const client = clientOf("Generated");
    await client.unloadModel();
    await expect.poll(() => client.isModelReady()).toBe(false);
    const waiting = clientOf("Generated").inferSample([1, 2]);
    await client.loadModel({
      config: new ModelConfigGenerator({ ...GENERATED, maxBatchSize: 8 }).getConfig(),
    });
    expect(toValues((await waiting).add)).toEqual([3]);
    expect((await client.modelConfig()).maxBatchSize).toBe(8);
    await client.loadModel({ config: new ModelConfigGenerator(GENERATED).getConfig() });
  });
});

describe("model configs", () => {
  test("Triton's HTTP JSON is our normal form, and its gRPC JSON and text give the same", async () => {
    const { http, grpc, text } = await runPeer("configs.py", triton.http, triton.grpc, "Generated");
    expect(parseConfigJson(http).config).toStrictEqual(http);
    expect(parseConfigJson(grpc).config).toStrictEqual(http);
    expect(parseConfigText(text).config).toStrictEqual(http);
    expect(ModelConfigParser.fromDict(grpc)).toEqual(ModelConfigParser.fromDict(http));
  });

  test("PyTriton parses our config.pbtxt and generates the same config from it", async () => {
    const regenerated = await runPeer("regenerate_config.py", join(repository, "Generated/config.pbtxt"));
    expect(ModelConfigParser.fromDict(regenerated)).toEqual(GENERATED);
  });

  test("our .proto files have every field that tritonclient's have", async () => {
    const path = join(import.meta.dirname, "../../../packages/triton-bridge/proto/grpc_service.proto");
    const root = new protobuf.Root().loadSync(path, { keepCase: true });
    const fields = await runPeer("proto_fields.py");
    expect(Object.keys(fields).length).toBeGreaterThan(250);
    expect(Object.fromEntries(Object.keys(fields).map((name) => [name, root.lookup(name)?.id]))).toEqual(
      fields,
    );
  });
});
