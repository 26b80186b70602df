import { execFile } from "node:child_process";
import { getEventListeners } from "node:events";
import { promisify } from "node:util";
import { PollenError } from "@pollen-ml/core";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { generate } from "selfsigned";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  ClientClosedError,
  ClientTimeoutError,
  ClientValueError,
  ConnectionError,
  InferenceServerError,
  InvalidUrlError,
  ModelClient,
  ModelDoesntSupportBatchingError,
  ModelUnavailableError,
} from "../src/index.js";
import { ADD_SUB_BATCHING, ADD_SUB_NOT_BATCHING } from "./add-sub-configs.js";
import { ScriptedServer } from "./scripted-server.js";

const floats = (shape, ...values) => fromValues("FP32", shape, values);
const [a, b] = [floats([2, 1], 1, 2), floats([2, 1], 10, 20)];
const SUMS = { add: floats([2, 1], 11, 22), sub: floats([2, 1], -9, -18) };
const never = () => new Promise(() => {});
const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 5 });
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

async function startServer(scheme, fields = {}, options = {}) {
  const server = await Object.assign(new ScriptedServer(), fields).start(scheme, options);
  onTestFinished(() => server.stop());
  return server;
}

function clientOf({ url }, name = "AddSub", options = {}) {
  const client = new ModelClient(url, name, options);
  onTestFinished(() => client.close());
  return client;
}

describe.each([
  ["http", "pollen"],
  ["grpc", "pollen"],
  ["grpc", "a server without streams"],
])("%s to %s", (scheme, name) => {
  const serve = (protocol, fields, options) =>
    startServer(protocol, { metadata: { name }, ...fields }, options);

  describe("inference", () => {
    test("inferSample adds and strips the batch axis of a batching model", async () => {
      const server = await serve(scheme);
      expect(await clientOf(server).inferSample([a, b])).toEqual(SUMS);
      const [{ request, version }] = server.callsTo("infer");
      expect(request.inputs.a.shape).toEqual([1, 2, 1]);
      expect([request.id, version, request.parameters]).toEqual(["0", "", undefined]);
    });

    test("a model without batching gets the sample as it is, and no batch", async () => {
      const server = await serve(scheme);
      const client = clientOf(server, "AddSubNoBatch");
      const inputs = { b: floats([1], 1), a: floats([1], 3) };
      expect(await client.inferSample(inputs)).toEqual({ add: floats([1], 4), sub: floats([1], 2) });
      await expect(client.inferBatch(inputs)).rejects.toThrow(ModelDoesntSupportBatchingError);
      expect(server.callsTo("infer").map(({ request }) => request.inputs)).toEqual([inputs]);
    });

    test("inferBatch keeps the batch axis", async () => {
      const { add } = await clientOf(await serve(scheme)).inferBatch({
        a: a.reshape([2, 1, 1]),
        b: b.reshape([2, 1, 1]),
      });
      expect(add).toEqual(SUMS.add.reshape([2, 1, 1]));
    });

    test("sends the version, ids, parameters and headers", async () => {
      const server = await serve(scheme);
      const client = clientOf(server, "AddSub", {
        modelVersion: 1,
        headers: { "X-A": "client", "x-b": "client" },
      });
      const fields = {
        parameters: { p: 1.5 },
        outputs: ["add"],
        priority: 2,
        sequence: { id: "s", start: true, end: false },
      };
      await client.inferSample([a, b], { ...fields, headers: { "x-a": "call" } });
      const response = await client.infer([[[[1]]], [[[2]]]], { requestId: "mine" });
      await client.inferSample([a, b]);
      const calls = server.callsTo("infer");
      expect(calls[0]).toMatchObject({
        version: "1",
        request: fields,
        headers: { "x-a": "call", "x-b": "client" },
      });
      expect(calls.map(({ request }) => request.id)).toEqual(["0", "mine", "1"]);
      expect(response).toMatchObject({ modelName: "AddSub", modelVersion: "1", id: "mine" });
      expect(server.callsTo("live")[0].headers["x-a"]).toBe("client");
    });

    test("concurrent callers share one init and get their own rows, small and large", async () => {
      const server = await serve(scheme);
      const client = clientOf(server);
      const { signal } = new AbortController();
      await Promise.all(
        Array.from({ length: 300 }, async (_, caller) => {
          const data = new Float32Array(caller % 50 ? 3 : 1_000_000).fill(caller);
          const { add } = await client.inferSample([data, data], { signal });
          expect([add.shape, add.data.every((sum) => sum === 2 * caller)]).toEqual([[data.length, 1], true]);
        }),
      );
      expect(server.callsTo("config")).toHaveLength(1);
      expect(getEventListeners(signal, "abort")).toEqual([]);
    });

    test("a refusal keeps its code, status and message", async () => {
      const server = await serve(scheme, {
        infer: () => Promise.reject(new PollenError("UNAVAILABLE", "queue é is 100% full")),
      });
      const error = await failure(clientOf(server).inferSample([a, b]));
      expect(error).toBeInstanceOf(InferenceServerError);
      expect(error).toMatchObject({
        code: "UNAVAILABLE",
        status: scheme === "http" ? 503 : 14,
        message: "queue é is 100% full",
      });
    });

    test("a bad header or parameter fails that call only", async () => {
      const client = clientOf(await serve(scheme));
      for (const options of [
        { headers: { x: "a\r\nb: c" } },
        { headers: { "a b": "c" } },
        { parameters: { p: {} } },
        { timeoutMs: -1 },
      ]) {
        await expect(client.inferSample([a, b], options)).rejects.toThrow(ClientValueError);
      }
      expect(await client.inferSample([a, b])).toEqual(SUMS);
    });

    test("an inference times out", async () => {
      const client = clientOf(await serve(scheme, { infer: never }), "AddSub", { inferenceTimeoutMs: 30 });
      await expect(client.inferSample([a, b])).rejects.toThrow(
        new ClientTimeoutError("inference timed out after 30 ms"),
      );
    });

    test("an abort reaches the server", async () => {
      const server = await serve(scheme, { infer: never });
      const controller = new AbortController();
      const error = failure(clientOf(server).inferSample([a, b], { signal: controller.signal }));
      const call = await until(() => server.callsTo("infer")[0]);
      controller.abort();
      expect(await error).toMatchObject({ name: "ModelClientError", code: "CANCELLED" });
      await until(() => call.cancelled);
    });

    test("close fails calls in flight and later ones", async () => {
      const server = await serve(scheme, { infer: never });
      const [client, waiting] = [clientOf(server), clientOf(server, "absent")];
      const errors = [client.inferSample([a, b]), waiting.inferSample([a, b]), waiting.waitForModel()].map(
        failure,
      );
      await until(() => server.callsTo("infer")[0]);
      await Promise.all([client.close(), waiting.close()]);
      errors.push(failure(client.inferSample([a, b])), failure(client.waitForServer()));
      for (const error of errors) expect(await error).toBeInstanceOf(ClientClosedError);
    });

    test("a server that dies fails the call, and its successor is used", async () => {
      const server = await serve(scheme, { infer: never });
      const client = clientOf(server);
      const error = failure(client.inferSample([a, b]));
      await until(() => server.callsTo("infer")[0]);
      server.stop();
      expect(await error).toBeInstanceOf(ConnectionError);
      await serve(scheme, {}, { port: server.port });
      await client.waitForModel();
      expect(await client.inferSample([a, b])).toEqual(SUMS);
    });
  });

  describe("init and waiting", () => {
    test("init is lazy, unless the client is made by connect", async () => {
      const server = await serve(scheme);
      clientOf(server);
      const client = await ModelClient.connect(server.url, "AddSubNoBatch");
      onTestFinished(() => client.close());
      expect(await client.modelConfig()).toEqual(ADD_SUB_NOT_BATCHING);
      expect(server.calls.map(({ method }) => method)).toEqual(["live", "model", "config"]);
      expect(await clientOf(server).modelConfig()).toEqual(ADD_SUB_BATCHING);
    });

    test.each([
      ["is not live", { live: false }, "", ClientTimeoutError, /server at .* is not live/],
      ["is not ready", { ready: false }, "", ClientTimeoutError, /server at .* is not ready/],
      ["lacks the model", { configs: [] }, "", ModelUnavailableError, /model 'AddSub' is not ready/],
      ["lacks the version", {}, "2", ModelUnavailableError, /model 'AddSub' version 2 is not ready/],
    ])("a wait says that the server %s", async (_, fields, modelVersion, type, message) => {
      const server = await serve(scheme, fields);
      // The client's clock stands still until the server has been asked twice, however slow the machine.
      vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
      onTestFinished(() => vi.useRealTimers());
      const error = failure(clientOf(server, "AddSub", { modelVersion, initTimeoutMs: 1000 }).waitForModel());
      while (server.callsTo("live").length < 2) await new Promise(setImmediate);
      vi.advanceTimersByTime(1000);
      expect([(await error).constructor, (await error).message]).toEqual([
        type,
        expect.stringMatching(message),
      ]);
    });

    test("a wait follows a server from absent to serving", async () => {
      const placeholder = await serve(scheme);
      placeholder.stop();
      const client = clientOf(placeholder);
      await expect(client.waitForServer({ timeoutMs: 50 })).rejects.toThrow(
        /timed out after 50 ms: no answer from/,
      );
      const result = client.waitForModel().then(() => client.inferSample([a, b]));
      const server = await serve(
        scheme,
        { live: false, ready: false, configs: [] },
        { port: placeholder.port },
      );
      for (const [method, change] of [
        ["live", { live: true }],
        ["ready", { ready: true }],
        ["model", { configs: [ADD_SUB_BATCHING] }],
      ]) {
        await until(() => server.callsTo(method)[0]);
        Object.assign(server, change);
      }
      expect(await result).toEqual(SUMS);
    });

    test("init needs only its own model to be ready, and has a timeout", async () => {
      const server = await serve(scheme, { ready: false });
      const [present, absent] = [clientOf(server), clientOf(server, "absent", { initTimeoutMs: 50 })];
      expect(await present.inferSample([a, b])).toEqual(SUMS);
      await expect(absent.inferSample([a, b])).rejects.toThrow(ClientTimeoutError);
      expect([await present.isModelReady(), await clientOf(server, "absent").isModelReady()]).toEqual([
        true,
        false,
      ]);
    });

    test("one caller's abort leaves another's init running", async () => {
      const server = await serve(scheme, { live: false });
      const client = clientOf(server);
      const controller = new AbortController();
      const [error, result] = [
        failure(client.inferSample([a, b], { signal: controller.signal })),
        client.inferSample([a, b]),
      ];
      controller.abort();
      expect((await error).code).toBe("CANCELLED");
      server.live = true;
      expect(await result).toEqual(SUMS);
    });

    test("a refused token or the other protocol's port ends the wait at once", async () => {
      const server = await serve(scheme, {
        refusal: new PollenError("UNAUTHENTICATED", "a token is needed"),
      });
      await expect(clientOf(server).waitForModel()).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
      const url = `${scheme === "http" ? "grpc" : "http"}://127.0.0.1:${server.port}`;
      await expect(clientOf({ url }).waitForModel()).rejects.toThrow(ConnectionError);
    });

    test("load and unload send their parameters and drop the kept config", async () => {
      const server = await serve(scheme);
      const client = clientOf(server);
      await client.modelConfig();
      await client.loadModel({ config: { max_batch_size: 2 } });
      server.configs = [{ ...ADD_SUB_BATCHING, maxBatchSize: 2 }];
      expect((await client.modelConfig()).maxBatchSize).toBe(2);
      await client.unloadModel({ unloadDependents: true });
      expect([...server.callsTo("load"), ...server.callsTo("unload")]).toMatchObject([
        { name: "AddSub", parameters: { config: '{"max_batch_size":2}' } },
        { name: "AddSub", parameters: { unload_dependents: true } },
      ]);
    });
  });

  test("TLS checks the server's certificate and presents the client's", async () => {
    const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
    const pems = await generate([{ name: "commonName", value: "test" }], {
      keyType: "ec",
      algorithm: "sha256",
      extensions,
    });
    const [cert, key] = [Buffer.from(pems.cert), Buffer.from(pems.private)];
    const server = await serve(`${scheme}s`, {}, { tls: { cert, key, ca: cert, requestCert: true } });
    expect(await clientOf(server, "AddSub", { tls: { ca: cert, cert, key } }).inferSample([a, b])).toEqual(
      SUMS,
    );
    await expect(clientOf(server).inferSample([a, b])).rejects.toThrow(/self.signed certificate/);
  });

  test("an idle client lets the process exit, and loads no server library", async () => {
    const { url } = await serve(scheme);
    const script = `
      import { createRequire } from "node:module";
      import { ModelClient } from "@pollen-ml/triton-bridge";
      const client = new ModelClient("${url}", "AddSubNoBatch");
      await client.inferSample([1, 1]);
      const { add } = await client.inferSample([1, 2]);
      const loaded = Object.keys(createRequire(import.meta.url).cache);
      console.log(add.data[0], loaded.filter((path) => /fastify|prom-client|onnxruntime|grpc-js/.test(path)));`;
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
      env: {},
    });
    expect(stdout).toBe("3 []\n");
  });
});

describe("kept gRPC streams", () => {
  test("serve one request after another, survive a failure and end when idle", async () => {
    const server = await startServer("grpc");
    const client = clientOf(server);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    for (let i = 0; i < 5; i++) await client.inferSample([a, b]);
    expect(server.streams).toHaveLength(1);
    server.refusal = new PollenError("NOT_FOUND", "gone");
    await expect(client.inferSample([a, b])).rejects.toMatchObject({ code: "NOT_FOUND" });
    server.refusal = undefined;
    expect(await client.inferSample([a, b])).toEqual(SUMS);
    vi.advanceTimersByTime(1000);
    vi.useRealTimers();
    await until(() => server.streams[1].readableEnded);
  });

  test("a late answer never reaches the next caller", async () => {
    const server = await startServer("grpc");
    const [client, addSub, controller] = [clientOf(server), server.infer, new AbortController()];
    server.infer = (request) => {
      server.infer = addSub;
      controller.abort();
      return addSub(request);
    };
    await failure(client.inferSample([b, b], { signal: controller.signal }));
    expect(await client.inferSample([a, b])).toEqual(SUMS);
  });

  test.each([
    [1, {}, {}],
    [0, { metadata: { name: "triton" } }, {}],
    [0, { configs: [{ ...ADD_SUB_BATCHING, decoupled: true }] }, {}],
    [0, {}, { reuseStreams: false }],
  ])("number %i in case %#", async (count, fields, options) => {
    const server = await startServer("grpc", fields);
    await clientOf(server, "AddSub", options).inferSample([a, b]);
    expect(server.streams).toHaveLength(count);
  });
});

test("gRPC calls go on while the server retires connections", async () => {
  const client = clientOf(await startServer("grpc", { grpcOptions: { "grpc.max_connection_age_ms": 20 } }));
  const caller = async () => {
    for (let i = 0; i < 200; i++) expect((await client.inferSample([i, 0])).add.data[0]).toBe(i);
  };
  await Promise.all(Array.from({ length: 4 }, caller));
});

describe("addresses", () => {
  test.each([
    ["localhost:9000", "http://localhost:9000"],
    ["localhost", "http://localhost:8000"],
    [" HTTP://host:80/ ", "http://host:80"],
    ["grpc://[::1]", "grpc://[::1]:8001"],
    ["https://host/triton/", "https://host:443/triton"],
    ["grpcs://host", "grpcs://host:443"],
  ])("%s means %s", (url, expected) => {
    expect(clientOf({ url }).url).toBe(expected);
  });

  test.each([
    "",
    "ftp://host",
    "host:port",
    "host:70000",
    "grpc://host/path",
    "http://host?a",
    "http://me:secret@host",
    undefined,
    8000,
  ])("refuses %s", (url) => {
    expect(() => new ModelClient(url, "m")).toThrow(InvalidUrlError);
    expect(() => new ModelClient(url, "m")).not.toThrow(/secret/);
  });

  test("certificates with a plain URL are refused, not ignored", () => {
    expect(() => new ModelClient("host:1", "m", { tls: {} })).toThrow(/needs an https/);
  });

  test("a bare address speaks HTTP, under a path prefix, with the model's name escaped", async () => {
    const server = await startServer("http", { configs: [{ ...ADD_SUB_BATCHING, modelName: "a/b?" }] });
    await clientOf({ url: `127.0.0.1:${server.port}/prefix` }, "a/b?").inferSample([a, b]);
    expect(server.callsTo("infer")[0].path).toBe("/prefix/v2/models/a%2Fb%3F/infer");
  });
});

describe("inputs", () => {
  test.each([[[[1], [2]]], [[1, 2]], [new Float32Array([1, 2])], [new Int8Array([1, 2])]])(
    "%j takes its dtype and shape from the config",
    async (value) => {
      expect(await clientOf(await startServer("http")).inferSample({ a: value, b })).toEqual(SUMS);
    },
  );

  test.each([
    ["inferSample", [a, b, a], /got 3 inputs, but model 'AddSub' takes 'a', 'b'/],
    ["inferSample", [a], /input 'b' is missing/],
    ["inferSample", { a, c: b }, /got input 'c', but/],
    ["inferSample", new Tensor("INT8", [1], new Int8Array(1)), /in a list or by name/],
    ["inferSample", [[[1], [2, 3], []], b], /input 'a'.*axis 1 to hold 1 items, got 2/],
    ["inferSample", [["x"], b], /input 'a'.*must be a number/],
    ["inferBatch", [[1, 2], b], /input 'a'.*does not say how it fills shape \[-1,-1,1\]/],
  ])("%s refuses bad inputs: %#", async (method, inputs, message) => {
    const error = await failure(clientOf(await startServer("http"))[method](inputs));
    expect([error.constructor, error.message]).toEqual([ClientValueError, expect.stringMatching(message)]);
  });
});
