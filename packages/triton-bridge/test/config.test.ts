import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  createConfig,
  DeviceKind,
  formatConfigText,
  ModelConfigGenerator,
  ModelConfigParser,
  parseConfigJson,
  parseConfigText,
  TritonModelConfig,
} from "../src/config/index.js";
import { inferenceService } from "../src/protocol/index.js";
import { ADD_SUB_BATCHING, ADD_SUB_NOT_BATCHING } from "./add-sub-configs.js";
import { ALL_DTYPES } from "./arbitraries.js";

const TEXT = `# A comment
name: "é"
max_batch_size: 8
input [
  { name: "x", data_type: TYPE_STRING, dims: [ -1, 3 ], optional: false, reshape: { shape: [ ] } }
]
dynamic_batching {
  priority_levels: 2
  priority_queue_policy { key: 2 value { timeout_action: DELAY } }
}
version_policy: { all {} }
parameters { key: "k" value: { string_value: "v" } }
`;

describe("config.pbtxt", () => {
  test("gives Triton's HTTP form and the fields that are set", () => {
    const { config, fields } = parseConfigText(TEXT);
    expect(config.input).toEqual([
      {
        name: "x",
        data_type: "TYPE_STRING",
        format: "FORMAT_NONE",
        dims: [-1, 3],
        reshape: { shape: [] },
        is_shape_tensor: false,
        allow_ragged_batch: false,
        optional: false,
        is_non_linear_format_io: false,
      },
    ]);
    expect(config).toMatchObject({ name: "é", platform: "", output: [], metric_tags: {} });
    expect(config.version_policy).toStrictEqual({ all: {} });
    expect(config).not.toHaveProperty("sequence_batching");
    expect(config.dynamic_batching.priority_queue_policy[2].timeout_action).toBe("DELAY");
    expect([...fields].sort()).toEqual([
      "dynamic_batching.priority_levels",
      "dynamic_batching.priority_queue_policy.timeout_action",
      "input.data_type",
      "input.dims",
      "input.name",
      "input.reshape",
      "max_batch_size",
      "name",
      "parameters.string_value",
      "version_policy.all",
    ]);
  });

  test("names an encoding that Triton does not read either", () => {
    expect(() => parseConfigText(Buffer.from(`\uFEFF${TEXT}`, "utf16le"))).toThrow(/save it as UTF-8/);
  });

  test("tells a written max_batch_size of 0 from none", () => {
    expect([...parseConfigText("max_batch_size: 0").fields]).toEqual(["max_batch_size"]);
    expect([...parseConfigJson('{"max_batch_size":0}').fields]).toEqual(["max_batch_size"]);
    expect([...parseConfigText("").fields]).toEqual([]);
  });

  test.each([
    ["CRLF", TEXT.replaceAll("\n", "\r\n")],
    ["CR", TEXT.replaceAll("\n", "\r")],
    ["a byte order mark", `\uFEFF${TEXT}`],
    ["UTF-8 bytes with a mark", Buffer.from(`\uFEFF${TEXT}`)],
    ["tabs and single quotes", TEXT.replaceAll("  ", "\t").replaceAll('"', "'")],
  ])("reads %s", (_, file) => {
    expect(parseConfigText(file)).toEqual(parseConfigText(TEXT));
  });

  test.each([
    ["TYPE_STRING", "TYPE_TEXT", /line 5: ModelInput.data_type: enum value expected, in: .*TYPE_TEXT/],
    ["max_batch_size", "max_batch", /line 3: .*unknown field 'max_batch'/],
    ["levels: 2", 'levels: "2"', /line 8: integer value expected/],
    ['"é"', "“é”", /line 2: expected string/],
    ["version_policy", 'name: "again"\nversion_policy', /line 11: .*name: multiple values/],
    ['"v" } }', '"v" }', /line 13: expected '}', at the end of the file/],
  ])("names the line when %s becomes %s", (from, to, message) => {
    expect(() => parseConfigText(TEXT.replace(from, to), "m/config.pbtxt")).toThrow(message);
  });
});

describe("config JSON", () => {
  test("is the same from HTTP's form, gRPC's JSON and the gRPC message", () => {
    const { config } = parseConfigText(TEXT);
    const grpcJson = {
      config: {
        name: "é",
        maxBatchSize: 8,
        version_policy: { all: {} },
        parameters: { k: { string_value: "v" } },
        input: [{ name: "x", data_type: "TYPE_STRING", dims: ["-1", "3"], reshape: {} }],
        dynamic_batching: { priorityLevels: "2", priority_queue_policy: { 2: { timeout_action: "DELAY" } } },
      },
    };
    const { responseSerialize, responseDeserialize } = inferenceService.ModelConfig;
    expect(parseConfigJson(JSON.stringify(config)).config).toStrictEqual(config);
    expect(parseConfigJson(grpcJson).config).toStrictEqual(config);
    expect(createConfig(responseDeserialize(responseSerialize({ config })).config)).toStrictEqual(config);
    expect(parseConfigText(formatConfigText(config)).config).toStrictEqual(config);
  });

  test("names an unknown field, which only the client's parser skips", () => {
    expect(() => parseConfigJson({ nmae: "m" })).toThrow(/invalid model config.*nmae/);
    expect(() => parseConfigJson("null")).toThrow(/invalid model config/);
    expect(ModelConfigParser.fromDict({ name: "m", from_the_future: 1 }).modelName).toBe("m");
  });
});

describe("generator and parser", () => {
  test.each([
    [ADD_SUB_BATCHING, 16, [-1, 1]],
    [ADD_SUB_NOT_BATCHING, 0, [1]],
  ])("AddSub goes there and back: %#", async (config, maxBatchSize, dims) => {
    const generator = new ModelConfigGenerator(config);
    const specs = (...names) => names.map((name) => ({ name, dims, data_type: "TYPE_FP32" }));
    expect(generator.getConfig()).toStrictEqual({
      name: config.modelName,
      backend: "python",
      max_batch_size: maxBatchSize,
      input: specs("a", "b"),
      output: specs("add", "sub"),
      instance_group: [{ count: 1, kind: "KIND_CPU" }],
      parameters: { "shared-memory-socket": { string_value: "dummy/path" } },
    });
    expect(generator.toText().match(/max_batch_size: \d+/g)).toEqual([`max_batch_size: ${maxBatchSize}`]);
    expect(ModelConfigParser.fromDict(generator.getConfig())).toEqual(config);

    const folder = await mkdtemp(join(tmpdir(), "pollen-config-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    await generator.toFile(join(folder, "AddSub/config.pbtxt"));
    expect(await ModelConfigParser.fromFile(join(folder, "AddSub/config.pbtxt"))).toEqual(config);
  });

  test("any config goes there and back", () => {
    const text = fc.string({ unit: "grapheme", minLength: 1 });
    const tensor = {
      dtype: fc.constantFrom(...ALL_DTYPES),
      shape: fc.array(fc.integer({ min: -1 }), { minLength: 1 }),
    };
    const policy = fc.record({
      timeoutAction: fc.constantFrom("REJECT", "DELAY"),
      defaultTimeoutMicroseconds: fc.maxSafeNat(),
      allowTimeoutOverride: fc.boolean(),
      maxQueueSize: fc.nat(),
    });
    const init = fc.record(
      {
        modelName: text,
        batching: fc.boolean(),
        maxBatchSize: fc.integer({ min: 1 }),
        decoupled: fc.boolean(),
        batcher: fc.record({
          maxQueueDelayMicroseconds: fc.maxSafeNat(),
          preferredBatchSize: fc.array(fc.nat()),
          preserveOrdering: fc.boolean(),
          priorityLevels: fc.constant(3),
          defaultPriorityLevel: fc.nat(3),
          defaultQueuePolicy: policy,
          priorityQueuePolicy: fc.dictionary(fc.constantFrom("1", "3"), policy),
        }),
        instanceGroup: fc.dictionary(
          fc.constantFrom(...Object.values(DeviceKind)),
          fc.option(fc.integer({ min: 1 })),
        ),
        backendParameters: fc.dictionary(text, text),
        inputs: fc.array(fc.record({ name: text, ...tensor, optional: fc.constantFrom(true, undefined) })),
        outputs: fc.array(fc.record({ name: text, ...tensor })),
        responseCache: fc.record({ enable: fc.boolean() }),
        modelWarmup: fc.array(
          fc.record({
            name: text,
            batchSize: fc.nat(),
            count: fc.nat(),
            inputs: fc.dictionary(text, fc.record({ ...tensor, inputDataFile: text }), { maxKeys: 2 }),
          }),
          { maxLength: 2 },
        ),
      },
      { requiredKeys: ["modelName"] },
    );
    fc.assert(
      fc.property(init, (fields) => {
        const generator = new ModelConfigGenerator(fields);
        expect(ModelConfigParser.fromText(generator.toText())).toEqual(new TritonModelConfig(fields));
        expect(ModelConfigParser.fromDict(generator.getConfig())).toEqual(new TritonModelConfig(fields));
      }),
    );
  });

  const spec = { name: "y", dtype: "FP32", shape: [1] };
  test.each([
    [{ maxBatchSize: 0 }, /maxBatchSize must be at least 1/],
    [{ outputs: [{ ...spec, optional: true }] }, /output 'y': only inputs can be optional/],
    [{ inputs: [{ ...spec, dtype: "float32" }] }, /'y'.*got 'float32'/],
    [{ inputs: [{ ...spec, shape: [] }] }, /'y'.*one or more sizes/],
    [{ batcher: { priorityLevels: 1, defaultPriorityLevel: 2 } }, /defaultPriorityLevel must be from 1/],
    [{ batcher: { priorityQueuePolicy: { 1: {} } } }, /priorityQueuePolicy must be from 1/],
    [{ modelWarmup: [{ name: "w", inputs: { y: spec } }] }, /'y' needs one of zeroData/],
  ])("refuses %j", (fields, message) => {
    expect(() => new ModelConfigGenerator({ modelName: "m", ...fields }).getConfig()).toThrow(message);
  });

  test("the parser refuses a tensor without a name or type", () => {
    expect(() => ModelConfigParser.fromDict({ input: [{}] })).toThrow(/input 0 .*no name/);
    expect(() => ModelConfigParser.fromDict({ output: [{ name: "y" }] })).toThrow(/output 'y'.*got none/);
  });
});
