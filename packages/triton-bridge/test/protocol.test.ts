import { codeOfHttpStatus, ERROR_CODES, PollenError } from "@pollen-ml/core";
import { fromValues, Tensor, toValues } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  codeOfGrpcStatus,
  decodeGrpcRequest,
  decodeGrpcResponse,
  decodeHttpRequest,
  decodeHttpResponse,
  encodeGrpcRequest,
  encodeGrpcResponse,
  encodeHttpRequest,
  encodeHttpResponse,
  inferenceService,
  parseJson,
  TRITON_GRPC_STATUS,
  TRITON_HTTP_STATUS,
} from "../src/protocol/index.js";
import * as arbitrary from "./arbitraries.js";

const { ALL_DTYPES, JSON_DTYPES, comparable } = arbitrary;
const model = {
  name: "m",
  version: "1",
  maxBatchSize: 4,
  inputs: [{ name: "x", dtype: "INT16", shape: [-1, -1, 2] }],
};
const { ModelInfer } = inferenceService;
const received = ({ chunks, headerLength }) => [Buffer.concat(chunks), headerLength?.toString()];
const overGrpc = (message) =>
  decodeGrpcRequest(ModelInfer.requestDeserialize(ModelInfer.requestSerialize(message)));
const fromJson = (json) =>
  decodeHttpRequest(Buffer.from(typeof json === "string" ? json : JSON.stringify(json)), undefined, model);
const x = (fields) => ({ name: "x", datatype: "FP32", shape: [2], ...fields });
const refusal = (code, message) => expect.objectContaining({ code, message: expect.stringMatching(message) });

describe.each([
  [
    "binary HTTP",
    ALL_DTYPES,
    (request) => decodeHttpRequest(...received(encodeHttpRequest(request)), model),
    (request, response) =>
      decodeHttpResponse(
        ...received(encodeHttpResponse(model, { ...request, binaryOutputs: true }, response)),
      ),
  ],
  [
    "JSON",
    JSON_DTYPES,
    (request) => decodeHttpRequest(...received(encodeHttpRequest(request, { binaryInputs: false })), model),
    (request, response) => decodeHttpResponse(...received(encodeHttpResponse(model, request, response))),
  ],
  [
    "gRPC",
    ALL_DTYPES,
    (request) => overGrpc(encodeGrpcRequest(model, request)),
    (request, response) =>
      decodeGrpcResponse(
        ModelInfer.responseDeserialize(
          ModelInfer.responseSerialize(encodeGrpcResponse(model, request, response)),
        ),
      ),
  ],
])("%s", (_, dtypes, sendRequest, sendResponse) => {
  test("a request arrives as it was sent", () => {
    fc.assert(
      fc.property(arbitrary.request(dtypes), (request) => {
        const decoded = sendRequest(request);
        expect({ ...decoded, inputs: comparable(decoded.inputs) }).toEqual({
          ...request,
          inputs: comparable(request.inputs),
        });
      }),
    );
  });

  test("a response arrives as it was sent", () => {
    fc.assert(
      fc.property(arbitrary.tensors(dtypes), arbitrary.parameters, (outputs, parameters) => {
        const decoded = sendResponse({ id: "7" }, { outputs, parameters });
        expect({ ...decoded, outputs: comparable(decoded.outputs) }).toEqual({
          modelName: "m",
          modelVersion: "1",
          id: "7",
          parameters,
          outputs: comparable(outputs),
        });
      }),
    );
  });

  test("refuses reserved and ill-typed parameters", () => {
    const send = (parameters) => () => sendRequest({ inputs: {}, parameters });
    expect(send({ triton_x: 1 })).toThrow(refusal("INVALID_ARGUMENT", /'triton_x'.*reserved/));
    expect(send({ a: [1] })).toThrow(refusal("INVALID_ARGUMENT", /'a'.*got a list/));
    expect(send({ a: 2n ** 64n })).toThrow(/fits 64 bits/);
    expect(send({ priority: -1 })).toThrow(/'priority': expected a non-negative integer, got -1/);
    expect(send({ triton_enable_empty_final_response: true })().emptyFinalResponse).toBe(true);
  });

  test("marks a request that uses an output extension", () => {
    const request = { inputs: {}, outputs: ["y"], outputParameters: { y: { classification: 2 } } };
    expect(sendRequest(request)).toMatchObject({
      extended: true,
      outputParameters: request.outputParameters,
    });
  });
});

describe("HTTP bodies", () => {
  test("reads nested data, special numbers and a byte order mark", () => {
    const { inputs } =
      fromJson(`\uFEFF{"inputs":[{"name":"f","datatype":"FP64","shape":[2,2],"data":[[NaN, -Infinity],[Inf,0.12345678901234567]]},
      {"name":"i","datatype":"INT64","shape":[2],"data":[-9223372036854775808,9007199254740993]}]}`);
    expect(toValues(inputs.f)).toEqual([Number.NaN, -Infinity, Infinity, Number("0.12345678901234567")]);
    expect(toValues(inputs.i)).toEqual([-(2n ** 63n), 9007199254740993n]);
  });

  test("parses ordinary JSON as JSON.parse does", () => {
    const rounded = (value) =>
      JSON.stringify(value, (_, item) => (typeof item === "bigint" ? Number(item) : item));
    fc.assert(
      fc.property(fc.json(), (json) => {
        expect(rounded(parseJson(`[${json}, NaN]`))).toBe(JSON.stringify([JSON.parse(json), null]));
      }),
    );
  });

  test("large tensors are not copied, either way", () => {
    const data = new Float32Array(100_000);
    const encoded = encodeHttpRequest({ inputs: { x: new Tensor("FP32", [data.length], data) } });
    expect(encoded.chunks[1].buffer).toBe(data.buffer);
    const [body, headerLength] = received(encoded);
    expect(encoded.byteLength).toBe(body.length);
    expect(decodeHttpRequest(body, headerLength, model).inputs.x.data.buffer).toBe(body.buffer);
  });

  test("each output takes the form that was asked for", () => {
    const request = fromJson({
      inputs: [],
      parameters: { binary_data_output: true },
      outputs: [{ name: "a", parameters: { binary_data: false } }, { name: "b" }],
    });
    const tensor = fromValues("INT8", [1], [5]);
    const [body, headerLength] = received(
      encodeHttpResponse(model, request, { outputs: { a: tensor, b: tensor } }),
    );
    expect(JSON.parse(body.subarray(0, Number(headerLength)))).toEqual({
      model_name: "m",
      model_version: "1",
      outputs: [
        { name: "a", datatype: "INT8", shape: [1], data: [5] },
        { name: "b", datatype: "INT8", shape: [1], parameters: { binary_data_size: 1 } },
      ],
    });
  });

  test("a body without JSON is the only input", () => {
    const request = decodeHttpRequest(Buffer.alloc(12), "0", model);
    expect([request.inputs.x.shape, request.binaryOutputs]).toEqual([[1, 3, 2], true]);
    expect(() => decodeHttpRequest(Buffer.alloc(11), "0", model)).toThrow(/input 'x'.*12 bytes, got 11/);
    const text = { ...model, maxBatchSize: 0, inputs: [{ name: "x", dtype: "BYTES", shape: [1] }] };
    expect(toValues(decodeHttpRequest(Buffer.from("hi"), "0", text).inputs.x)).toEqual(["hi"]);
  });

  test.each([
    [x({ data: [1] }), 500, /input 'x'.*2 elements, got 1/],
    [x({ data: [1, "a"] }), 500, /input 'x'.*a number, got the string "a"/],
    [x({ data: [1, 300], datatype: "INT8" }), 500, /input 'x'.*-128 to 127, got 300/],
    [x({ data: [], shape: [-2] }), 500, /input 'x'.*non-negative integers, got -2/],
    [x({ data: [], shape: [2 ** 40, 2 ** 40] }), 500, /input 'x'.*got 0/],
    [x({ data: [1], shape: Array(65).fill(1) }), 400, /input 'x' has 65 dimensions/],
    [x({ data: [1, 2], datatype: "FP33" }), 400, /input 'x'.*got 'FP33'/],
    [x({ data: [1, 2], datatype: "FP16" }), 400, /input 'x'.*binary/],
    [x({ data: [1, 2], name: "__proto__" }), 400, /reserved/],
    [x({}), 400, /input 'x'.*got neither/],
    [x({ parameters: { binary_data_size: 8 } }), 400, /input 'x': expected 8 bytes of binary data, got 0/],
  ])("refuses %j", (input, status, message) => {
    const code = expect.toSatisfy((code) => TRITON_HTTP_STATUS[code] === status);
    expect(() => fromJson({ inputs: [input] })).toThrow(refusal(code, message));
  });

  test("refuses repeated inputs, spare bytes and a header length outside the body", () => {
    expect(() => fromJson({ inputs: [x({ data: [1, 2] }), x({ data: [1, 2] })] })).toThrow(/'x'.*twice/);
    const body = Buffer.from('{"inputs":[]}abc');
    expect(() => decodeHttpRequest(body, "13", model)).toThrow(/3 more bytes/);
    expect(() => decodeHttpRequest(body, "17", model)).toThrow(/expected 0 to 16.*got "17"/);
  });

  test("deep nesting and unterminated strings are refused", () => {
    for (const leaf of ["1", "NaN"]) {
      const data = `${"[".repeat(1e5)}${leaf}${"]".repeat(1e5)}`;
      expect(() =>
        fromJson(`{"inputs":[{"name":"x","datatype":"FP32","shape":[1],"data":${data}}]}`),
      ).toThrow(PollenError);
    }
    expect(() => fromJson(`[NaN,"${'\\"'.repeat(5e5)}`)).toThrow(/not valid JSON/);
  });

  test("a damaged body is read or refused with a PollenError", () => {
    fc.assert(
      fc.property(
        arbitrary.request(JSON_DTYPES),
        fc.boolean(),
        fc.nat(),
        fc.nat(255),
        (request, binaryInputs, at, byte) => {
          const [body, headerLength] = received(encodeHttpRequest(request, { binaryInputs }));
          body[at % body.length] = byte;
          try {
            decodeHttpRequest(body, headerLength, model);
          } catch (error) {
            expect(error).toBeInstanceOf(PollenError);
          }
        },
      ),
      { numRuns: 300 },
    );
  });
});

describe("gRPC contents", () => {
  test.each([
    ["BOOL", "bool_contents", [true, false]],
    ["INT8", "int_contents", [-128, 127]],
    ["UINT16", "uint_contents", [0, 65535]],
    ["INT64", "int64_contents", [-(2n ** 63n), -1n]],
    ["UINT64", "uint64_contents", [2n ** 64n - 1n, 2n ** 31n]],
    ["FP32", "fp32_contents", [0.5, Number.NaN]],
    ["FP64", "fp64_contents", [0.1, -Infinity]],
    ["BYTES", "bytes_contents", ["é", ""]],
  ])("reads typed %s", (datatype, field, values) => {
    const sent = values.map((value) =>
      typeof value === "bigint" ? String(value) : typeof value === "string" ? Buffer.from(value) : value,
    );
    expect(toValues(overGrpc({ inputs: [x({ datatype, contents: { [field]: sent } })] }).inputs.x)).toEqual(
      values,
    );
  });

  test.each([
    [x({}), [7], /input 'x'.*8 bytes, got 7/],
    [x({}), [8, 8], /expected 1 entries in raw_input_contents, got 2/],
    [x({}), [], /input 'x'.*2 elements, got 0/],
    [x({ shape: [-2] }), [8], /input 'x'.*\[-2\]/],
    [x({ contents: { fp32_contents: [1, 2] } }), [8], /input 'x'.*got both/],
    [x({ contents: { int_contents: [1, 2] } }), [], /input 'x'.*in fp32_contents, got int_contents/],
    [x({ datatype: "FP16" }), [], /input 'x'.*raw_input_contents/],
  ])("refuses %j with raw sizes %j", (input, sizes, message) => {
    expect(() =>
      overGrpc({ inputs: [input], raw_input_contents: sizes.map((size) => Buffer.alloc(size)) }),
    ).toThrow(refusal("INVALID_ARGUMENT", message));
  });
});

test("the codes that Triton tells apart survive both protocols", () => {
  const survivors = ERROR_CODES.filter(
    (code) =>
      codeOfHttpStatus(TRITON_HTTP_STATUS[code]) === code &&
      codeOfGrpcStatus(TRITON_GRPC_STATUS[code]) === code,
  );
  expect(survivors).toEqual([
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "UNAUTHENTICATED",
    "PERMISSION_DENIED",
    "UNSUPPORTED",
    "UNAVAILABLE",
    "INTERNAL",
  ]);
});
