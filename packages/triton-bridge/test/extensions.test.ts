import { once } from "node:events";
import { credentials, makeGenericClientConstructor } from "@grpc/grpc-js";
import { fromValues, toValues } from "@pollen-ml/tensor-serialization";
import fc from "fast-check";
import { generate } from "selfsigned";
import { expect, onTestFinished, test } from "vitest";
import { readMessages } from "../src/client/grpc-answers.js";
import { batch, ModelClient, Triton } from "../src/index.js";
import { decodeGenerateRequest, encodeGenerateResponse } from "../src/protocol/generate.js";
import { parseJson } from "../src/protocol/index.js";
import { classify } from "../src/server/extensions/classification.js";
import { healthService } from "../src/server/grpc/health.js";

async function serve(options) {
  const triton = new Triton({ httpPort: 0, grpcPort: 0, metricsPort: 0, ...options });
  onTestFinished(() => triton.stop());
  const specs = [{ name: "x", dtype: "FP32", shape: [1] }];
  const addresses = await triton
    .bind({ modelName: "m", inputs: specs, outputs: specs, inferFunc: batch((inputs) => inputs) })
    .run();
  const post = (path, body, headers) =>
    fetch(`http://${addresses.http}/v2${path}`, { method: "POST", body: JSON.stringify(body), headers });
  return { triton, ...addresses, post };
}

test.each([
  ["https", "http"],
  ["grpcs", "grpc"],
])("%s serves a caller with a certificate, and no other", async (scheme, port) => {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
  const { cert, private: key } = await generate([{ name: "commonName", value: "test" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  const node = await serve({ tls: { cert, key, clientCa: cert } });
  function call(tls, initTimeoutMs) {
    const client = new ModelClient(`${scheme}://${node[port]}`, "m", { tls, initTimeoutMs });
    return client.inferSample([3]).finally(() => client.close());
  }
  expect(toValues((await call({ ca: cert, cert, key })).x)).toEqual([3]);
  await expect(call({ ca: cert }, 1000)).rejects.toThrow();
});

test("CORS is for the listed origins only, and a preflight needs no token", async () => {
  const origin = "https://app.example";
  const node = await serve({ allowedOrigins: [`${origin}/`], token: "secret" });
  const asking = {
    origin,
    "access-control-request-method": "POST",
    "access-control-request-headers": "authorization",
  };
  const preflight = await fetch(`http://${node.http}/v2/models/m/infer`, {
    method: "OPTIONS",
    headers: asking,
  });
  expect([preflight.status, preflight.headers.get("access-control-allow-headers")]).toEqual([
    204,
    "authorization",
  ]);
  const inputs = [{ name: "x", datatype: "FP32", shape: [1, 1], data: [1] }];
  async function from(page, path, body) {
    const { status, headers } = await node.post(`/models/m/${path}`, body, {
      origin: page,
      authorization: "Bearer secret",
    });
    return [status, headers.get("access-control-allow-origin")];
  }
  expect(await from(origin, "infer", { inputs })).toEqual([200, origin]);
  expect(await from(origin, "generate_stream", { x: 1 })).toEqual([200, origin]);
  expect(await from("https://other.example", "infer", { inputs })).toEqual([403, null]);
});

test("shared memory is off by default, and a key is never a path", async () => {
  const register = async (node, key) =>
    (await node.post("/systemsharedmemory/region/r/register", { key, byte_size: 1 })).json();
  expect((await register(await serve(), "/absent")).error).toContain("--allow-shared-memory");
  expect((await register(await serve({ allowSharedMemory: true }), "/folder/name")).error).toContain(
    "a 'key' such as /name",
  );
});

test("log settings set the logger's level, and tracing needs a collector", async () => {
  const log = { level: "warn" };
  const node = await serve({ log });
  expect(await (await node.post("/logging", {})).json()).toMatchObject({
    log_info: false,
    log_warning: true,
  });
  await node.post("/logging", { log_verbose_level: 1 });
  expect(log.level).toBe("debug");
  expect((await (await node.post("/trace/setting", { trace_level: ["TIMESTAMPS"] })).json()).error).toContain(
    "--trace-url",
  );
  expect(node.triton.registry.get("m").tracer).toBeUndefined();
});

test("gRPC health needs no token, follows readiness, and lets the server stop", async () => {
  let ready = false;
  const node = await serve({ token: "secret", isReady: () => ready });
  const health = new (makeGenericClientConstructor(healthService, "Health"))(
    node.grpc,
    credentials.createInsecure(),
  );
  onTestFinished(() => health.close());
  const watch = health.Watch({ service: "" });
  const next = async () => (await once(watch, "data"))[0].status;
  expect(await next()).toBe("NOT_SERVING");
  ready = true;
  expect(await next()).toBe("SERVING");
  expect((await Promise.all([next(), node.triton.stop()]))[0]).toBe("NOT_SERVING");
});

test("classification puts NaN last and refuses text", () => {
  const options = { count: 3, labels: ["a"], isBatch: false };
  expect(toValues(classify("y", fromValues("FP32", [3], [Number.NaN, -1, Infinity]), options))).toEqual([
    "inf:2",
    "-1.000000:1",
    "nan:0:a",
  ]);
  expect(() => classify("y", fromValues("BYTES", [1], ["a"]), options)).toThrow("needs numbers");
});

test("what generate writes, it reads back", () => {
  const values = {
    INT64: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    FP32: fc.float(),
    BYTES: fc.string({ unit: "grapheme" }),
    BOOL: fc.boolean(),
  };
  for (const [dtype, value] of Object.entries(values)) {
    const info = { name: "m", version: "1", inputs: [{ name: "x", dtype, shape: [-1, -1] }] };
    const property = fc.property(fc.array(value), (list) => {
      const x = fromValues(dtype, [1, list.length], list);
      const json = parseJson(encodeGenerateResponse(info, {}, { outputs: { x } }));
      expect(toValues(decodeGenerateRequest(json, info).inputs.x)).toEqual(toValues(x));
    });
    fc.assert(property, { seed: 1 });
  }
});

test("a stream's messages are found however its bytes are cut", async () => {
  const property = fc.asyncProperty(
    fc.array(fc.uint8Array({ maxLength: 20 })),
    fc.integer({ min: 1, max: 40 }),
    async (messages, size) => {
      const bytes = Buffer.concat(
        messages.flatMap((message) => [Buffer.of(0, 0, 0, 0, message.length), message]),
      );
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      );
      const read = [];
      for await (const message of readMessages(chunks)) read.push(new Uint8Array(message));
      expect(read).toEqual(messages);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test("the best classes are those of a stable sort", () => {
  const property = fc.property(
    fc.array(fc.nat(9), { minLength: 1, maxLength: 80, size: "max" }),
    fc.nat(8),
    (scores, more) => {
      const options = { count: 1 + more, labels: [], isBatch: false };
      const sorted = [...scores.entries()]
        .sort(([, a], [, b]) => b - a)
        .map(([index, score]) => `${score}:${index}`);
      expect(toValues(classify("y", fromValues("INT64", [scores.length], scores), options))).toEqual(
        sorted.slice(0, options.count),
      );
    },
  );
  fc.assert(property, { seed: 1 });
});
