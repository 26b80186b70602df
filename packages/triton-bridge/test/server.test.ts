import { once } from "node:events";
import { connect } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { credentials, Metadata, makeGenericClientConstructor, status } from "@grpc/grpc-js";
import { ModelRegistry, ScheduledModel } from "@pollen-ml/model-runtime";
import { fromValues, Tensor } from "@pollen-ml/tensor-serialization";
import { expect, onTestFinished, test, vi } from "vitest";
import { ModelClient } from "../src/index.js";
import { encodeGrpcRequest, inferenceService } from "../src/protocol/index.js";
import { startServer } from "../src/server/index.js";

const protocols = ["http", "grpc"];
const x = { name: "x", dtype: "FP32", shape: [-1, -1] };
const info = { name: "echo", version: "1", platform: "test", inputs: [x], outputs: [x], maxBatchSize: 8 };
const message = (id, value = 1) =>
  encodeGrpcRequest(
    { name: "echo", version: "" },
    { id, inputs: { x: fromValues("FP32", [1, 1], [value]) } },
  );

/** Serves an echo model with one slot, which `hold` keeps busy until the returned function is called. */
async function serve(options = {}, scheduler = {}) {
  const runner = {
    freeSlots: 1,
    run: async (requests) => requests.map(({ inputs }) => ({ outputs: inputs })),
    stop: async () => {},
  };
  const model = new ScheduledModel(info, runner, scheduler);
  const registry = new ModelRegistry();
  await registry.add(model);
  const server = await startServer(registry, { httpPort: 0, grpcPort: 0, metricsPort: 0, ...options });
  const grpc = new (makeGenericClientConstructor(inferenceService, "Inference"))(
    server.addresses.grpc,
    credentials.createInsecure(),
    { "grpc.max_receive_message_length": -1 },
  );
  onTestFinished(() => {
    grpc.close();
    return server.stop({ timeoutMs: 0 });
  });
  return {
    server,
    grpc,
    registry,
    statistics: model.statistics,
    queued: (count) =>
      vi.waitUntil(() => model.statistics.queued === count, { timeout: 30_000, interval: 5 }),
    fetch: (path, init) => fetch(`http://${server.addresses.http}${path}`, init),
    client(protocol, clientOptions) {
      const client = new ModelClient(`${protocol}://${server.addresses[protocol]}`, "echo", clientOptions);
      onTestFinished(() => client.close());
      return client;
    },
    hold() {
      runner.freeSlots = 0;
      return () => {
        runner.freeSlots = 1;
        runner.onSlotFreed();
      };
    },
  };
}

test.each(protocols)("%s: 64 callers share batches and nobody gets another's rows", async (protocol) => {
  const node = await serve();
  const client = node.client(protocol);
  const release = node.hold();
  const values = Array.from({ length: 64 }, (_, id) => Array(id % 2 ? 3 : 20_000).fill(id));
  const replies = Promise.all(values.map((row) => client.inferSample([row])));
  await node.queued(64);
  release();
  expect((await replies).map((outputs) => outputs.x.data.join())).toEqual(values.map((row) => row.join()));
  expect(node.statistics.executionCount).toBe(8);
});

test.each(protocols)(
  "%s: overload is UNAVAILABLE, and the queue still gets its answers",
  async (protocol) => {
    const node = await serve({}, { queuePolicy: { maxQueueSize: 1 } });
    const client = node.client(protocol);
    const release = node.hold();
    const waiting = client.inferSample([[1]]);
    await node.queued(1);
    await expect(client.inferSample([[2]])).rejects.toMatchObject({ code: "UNAVAILABLE" });
    release();
    expect([...(await waiting).x.data]).toEqual([1]);
    const metrics = await (await fetch(`http://${node.server.addresses.metrics}/metrics`)).text();
    expect(metrics).toContain('nv_inference_request_success{model="echo",version="1"} 1');
    expect(metrics).toContain('nv_inference_request_failure{model="echo",version="1",reason="REJECTED"} 1');
  },
);

test.each(protocols)("%s: a caller that leaves takes its request with it, and no other", async (protocol) => {
  const node = await serve();
  const client = node.client(protocol);
  await client.inferSample([[0]]);
  const release = node.hold();
  const caller = new AbortController();
  const leaving = client.inferSample([[1]], { signal: caller.signal }).catch(() => "left");
  const staying = client.inferSample([[2]]);
  await node.queued(2);
  caller.abort();
  await node.queued(1);
  release();
  expect([await leaving, ...(await staying).x.data, ...(await client.inferSample([[3]])).x.data]).toEqual([
    "left",
    2,
    3,
  ]);
});

test.each(protocols)("%s: stopping waits for requests in flight", async (protocol) => {
  const node = await serve();
  const release = node.hold();
  const reply = node.client(protocol).inferSample([[7]]);
  await node.queued(1);
  const stopped = node.server.stop();
  setTimeout(release, 50);
  await stopped;
  expect([...(await reply).x.data]).toEqual([7]);
});

test.each(protocols)("%s: a token guards everything but health", async (protocol) => {
  const node = await serve({ token: "secret" });
  const stranger = node.client(protocol, { headers: { authorization: "Bearer guess" } });
  await stranger.waitForServer();
  await expect(stranger.inferSample([[1]])).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  const member = node.client(protocol, { headers: { authorization: "Bearer secret" } });
  expect([...(await member.inferSample([[1]])).x.data]).toEqual([1]);
});

test("an address beyond loopback is refused without a token, and so is a web page", async () => {
  await expect(startServer(new ModelRegistry(), { host: "0.0.0.0" })).rejects.toThrow("needs a token");
  const node = await serve();
  for (const address of [node.server.addresses.http, node.server.addresses.metrics]) {
    expect(
      (await fetch(`http://${address}/metrics`, { headers: { origin: "https://example.com" } })).status,
    ).toBe(403);
  }
});

test("bodies past the limit are refused, whether declared, streamed or compressed", async () => {
  const node = await serve({ maxRequestBytes: 10_000 });
  const large = new Uint8Array(1_000_000);
  for (const init of [
    { body: large },
    { body: new Blob([large]).stream(), duplex: "half" },
    { body: gzipSync(large), headers: { "content-encoding": "gzip" } },
  ]) {
    const response = await node.fetch("/v2/models/echo/infer", { method: "POST", ...init });
    expect([response.status, (await response.json()).error]).toEqual([
      400,
      expect.stringMatching(/limit of 10000/),
    ]);
  }
  await expect(node.client("grpc").inferSample([Array(5000).fill(0)])).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
  });
});

test("loading needs explicit control, and unknown routes and methods are told apart", async () => {
  const node = await serve();
  expect((await node.fetch("/v2/repository/models/echo/unload", { method: "POST" })).status).toBe(503);
  expect((await node.fetch("/v2/models/echo/infer")).status).toBe(405);
  expect((await node.fetch("/v3")).status).toBe(404);
  expect((await node.fetch("/v2/models/other/ready")).status).toBe(400);
});

test("a stream answers in order, outlives a bad request, and ends when the server stops", async () => {
  const node = await serve();
  const release = node.hold();
  const stream = node.grpc.ModelStreamInfer();
  const replies = [];
  stream.on("data", (reply) =>
    replies.push(`${reply.infer_response.id} ${reply.error_message ? "failed" : "ok"}`),
  );
  for (const request of [message("a"), { ...message("b"), model_name: "other" }, message("c")])
    stream.write(request);
  await node.queued(2);
  const stopped = node.server.stop();
  release();
  const [error] = await once(stream, "error");
  await stopped;
  expect([error.code, ...replies]).toEqual([status.UNAVAILABLE, "a ok", "b failed", "c ok"]);
});

test("with triton_grpc_error, a bad request ends its stream", async () => {
  const metadata = new Metadata();
  metadata.set("triton_grpc_error", "true");
  const stream = (await serve()).grpc.ModelStreamInfer(metadata).resume();
  stream.write({ ...message("a"), model_name: "other" });
  expect((await once(stream, "error"))[0].code).toBe(status.NOT_FOUND);
});

test("a stream with too many unanswered requests is held back, not refused", async () => {
  const node = await serve();
  const release = node.hold();
  const stream = node.grpc.ModelStreamInfer();
  for (let id = 0; id < 1000; id++) stream.write(message(`${id}`));
  await node.queued(256);
  release();
  const ids = await stream
    .end()
    .map((reply) => reply.infer_response.id)
    .toArray();
  expect(ids).toEqual(Array.from({ length: 1000 }, (_, id) => `${id}`));
});

test("gRPC offers a flow-control window that fits large tensors", async () => {
  const session = connect(`http://${(await serve()).server.addresses.grpc}`);
  onTestFinished(() => session.destroy());
  await vi.waitFor(() => expect(session.remoteSettings.initialWindowSize).toBe(2 ** 24), { timeout: 30_000 });
});

test("a stream of large requests is held back before its queue is full", async () => {
  const node = await serve();
  const release = node.hold();
  const stream = node.grpc.ModelStreamInfer();
  const inputs = { x: new Tensor("FP32", [1, 2 ** 21], new Float32Array(2 ** 21)) };
  for (let id = 0; id < 20; id++) stream.write(encodeGrpcRequest(info, { inputs }));
  await node.queued(16);
  await sleep(500);
  expect(node.statistics.queued).toBe(16);
  release();
  const errors = stream.end().map((reply) => reply.error_message);
  expect(await errors.toArray()).toEqual(Array(20).fill(""));
});

test("a stream's replies keep their order while a model loads on demand", async () => {
  const node = await serve();
  const echo = { freeSlots: 1, run: async ([{ inputs }]) => [{ outputs: inputs }], stop: async () => {} };
  node.registry.loader = {
    async load(name) {
      await vi.waitUntil(() => node.statistics.success.count === 1, { timeout: 30_000 });
      await node.registry.add(new ScheduledModel({ ...info, name }, echo));
    },
  };
  const stream = node.grpc.ModelStreamInfer();
  stream.write({ ...message("a"), model_name: "late" });
  const replies = stream.end(message("b")).map((reply) => reply.infer_response.id + reply.error_message);
  expect(await replies.toArray()).toEqual(["a", "b"]);
});

test("a model whose config names no kind of instance reports the server's device", async () => {
  const config = await (await (await serve({ device: "cuda" })).fetch("/v2/models/echo/config")).json();
  expect(config.instance_group).toMatchObject([{ kind: "KIND_GPU" }]);
});

test.each([
  [16, 2 ** 19],
  [300, 20_000],
  [600, 10_000],
])("gRPC: %d callers of %d values never leave both ends waiting to write", async (callers, length) => {
  const client = (await serve()).client("grpc", { inferenceTimeoutMs: 50_000 });
  async function caller(id) {
    const x = new Float32Array(length).fill(id);
    for (let call = 0; call < 3; call++) expect((await client.inferSample({ x })).x.data.at(-1)).toBe(id);
  }
  await Promise.all(Array.from({ length: callers }, (_, id) => caller(id)));
});

test("gRPC: a caller that leaves takes its large request with it, and the client goes on", async () => {
  const node = await serve();
  const client = node.client("grpc");
  const x = new Float32Array(100_000).fill(5);
  const release = node.hold();
  const caller = new AbortController();
  const leaving = client.inferSample({ x }, { signal: caller.signal }).catch(({ code }) => code);
  const staying = client.inferSample({ x });
  await node.queued(2);
  caller.abort();
  await node.queued(1);
  release();
  const last = async (reply) => (await reply).x.data.at(-1);
  expect([await leaving, await last(staying), await last(client.inferSample({ x }))]).toEqual([
    "CANCELLED",
    5,
    5,
  ]);
});

test("an answer too large for a gRPC message fails alone", async () => {
  const { grpc, registry } = await serve();
  const block = new Tensor("FP32", [1, 2 ** 24], new Float32Array(2 ** 24));
  const outputs = Array.from({ length: 64 }, (_, index) => ({ ...x, name: `y${index}` }));
  const answer = { outputs: Object.fromEntries(outputs.map(({ name }) => [name, block])) };
  const runner = { freeSlots: 1, run: async () => [answer], stop: async () => {} };
  await registry.add(new ScheduledModel({ ...info, name: "huge", outputs }, runner));
  const huge = { ...message("a"), model_name: "huge" };
  const tooLarge = expect.stringContaining("MAX_GRPC_MESSAGE");

  const call = grpc.ModelStreamInfer();
  call.write(huge);
  call.end(message("b"));
  const replies = (await call.toArray()).map((reply) => [reply.infer_response.id, reply.error_message]);
  expect(replies).toEqual([
    ["a", tooLarge],
    ["b", ""],
  ]);
  expect(await new Promise((resolve) => grpc.ModelInfer(huge, resolve))).toMatchObject({ details: tooLarge });
});
