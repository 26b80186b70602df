import { once } from "node:events";
import { connect } from "node:http2";
import { deflateSync, gzipSync } from "node:zlib";
import { status } from "@grpc/grpc-js";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { readMessages } from "../src/client/grpc-answers.js";
import { fromValues, sample, Triton, toValues } from "../src/index.js";
import { Joiner } from "../src/protocol/chunks.js";
import { decodeGrpcResponse, encodeGrpcRequest, inferenceService } from "../src/protocol/index.js";

const { ModelInfer, ModelStreamInfer } = inferenceService;
const MIB = 2 ** 20;

const request = (...values) =>
  ModelInfer.requestSerialize(
    encodeGrpcRequest(
      { name: "echo", version: "" },
      { inputs: { x: fromValues("INT32", [values.length], values) } },
    ),
  );

function frame(bytes, { compressed = false, length = bytes.length } = {}) {
  const prefix = Buffer.from([Number(compressed), 0, 0, 0, 0]);
  prefix.writeUInt32BE(length, 1);
  return Buffer.concat([prefix, bytes]);
}

/** Returns what opens a bare HTTP/2 call to a model that echoes, and that waits for its caller to leave on -1. */
async function serve(options = {}) {
  const x = { name: "x", dtype: "INT32", shape: [-1] };
  const inferFunc = sample(async (inputs, { request: { signal } }) => {
    if (inputs.x.data[0] === -1) await once(signal, "abort");
    return inputs;
  });
  const triton = new Triton({ httpPort: 0, grpcPort: 0, metricsPort: 0, ...options });
  triton.bind({ modelName: "echo", inputs: [x], outputs: [x], config: { batching: false }, inferFunc });
  const session = connect(`http://${(await triton.run()).grpc}`, { maxSessionMemory: 1000 });
  onTestFinished(() => {
    session.destroy();
    return triton.stop();
  });
  return (method, headers = {}) => {
    const stream = session.request({
      ":method": "POST",
      ":path": method.path,
      "content-type": "application/grpc",
      ...headers,
    });
    const call = { stream, code: undefined, values };
    function note(fields) {
      if (fields["grpc-status"]) call.code = Number(fields["grpc-status"]);
    }
    stream.on("response", note).on("trailers", note);
    async function values() {
      const all = [];
      for await (const bytes of readMessages(stream)) {
        const message = method.responseDeserialize(bytes);
        all.push(toValues(decodeGrpcResponse(message.infer_response ?? message).outputs.x));
      }
      return all;
    }
    return call;
  };
}

test.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
])("a stream keeps its order when some messages have %s", async (encoding, compress) => {
  const call = (await serve())(ModelStreamInfer, { "grpc-encoding": encoding });
  const large = Array(30_000).fill(1);
  const packed = (...values) => frame(compress(request(...values)), { compressed: true });
  call.stream.end(Buffer.concat([packed(...large), frame(request(2)), packed(3)]));
  expect([await call.values(), call.code]).toEqual([[large, [2], [3]], status.OK]);
});

test("a malformed call fails alone", async () => {
  const open = await serve({ maxRequestBytes: 1000 });
  const bomb = frame(gzipSync(Buffer.alloc(100_000)), { compressed: true });
  for (const [bytes, code, headers] of [
    [Buffer.alloc(0), status.UNIMPLEMENTED],
    [Buffer.concat([frame(request(1)), frame(request(2))]), status.UNIMPLEMENTED],
    [frame(request(1)).subarray(0, 3), status.INVALID_ARGUMENT],
    [frame(request(1)).subarray(0, 9), status.INVALID_ARGUMENT],
    [frame(Buffer.from([0xff, 0xff])), status.INTERNAL],
    [frame(Buffer.alloc(0), { length: 2 ** 32 - 1 }), status.RESOURCE_EXHAUSTED],
    [bomb, status.RESOURCE_EXHAUSTED, { "grpc-encoding": "gzip" }],
    [bomb, status.UNIMPLEMENTED, { "grpc-encoding": "snappy" }],
    [frame(request(-1)), status.DEADLINE_EXCEEDED, { "grpc-timeout": "200m" }],
    [frame(request(7)), status.OK, { "grpc-timeout": "99999999H" }],
  ]) {
    const call = open(ModelInfer, headers);
    call.stream.end(bytes);
    expect([await call.values(), call.code]).toEqual([code === status.OK ? [[7]] : [], code]);
  }
});

test.each([ModelInfer, ModelStreamInfer])("$path needs the token", async (method) => {
  const open = await serve({ token: "secret" });
  for (const [headers, answer] of [
    [{}, [[], status.UNAUTHENTICATED]],
    [{ authorization: "Bearer guess" }, [[], status.UNAUTHENTICATED]],
    [{ authorization: "Bearer secret" }, [[[1]], status.OK]],
  ]) {
    const call = open(method, headers);
    call.stream.end(frame(request(1)));
    expect([await call.values(), call.code]).toEqual(answer);
  }
});

test("messages that are still arriving share a budget, which a caller who leaves gives back", async () => {
  const open = await serve({ maxRequestBytes: 64 * MIB });
  const unfinished = frame(Buffer.alloc(60 * MIB), { length: 64 * MIB });
  for (let round = 0; round < 2; round++) {
    const calls = Array.from({ length: 5 }, () => open(ModelInfer));
    await Promise.all(calls.map(({ stream }) => new Promise((sent) => stream.write(unfinished, sent))));
    await vi.waitUntil(() => calls.some(({ code }) => code), { timeout: 30_000 });
    expect(calls.flatMap(({ code }) => code ?? [])).toEqual([status.UNAVAILABLE]);
    for (const { stream } of calls) stream.destroy();
  }
});

test("a caller who falls silent inside a message is dropped, and one between messages is kept", async () => {
  const open = await serve();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const [idle, silent] = [open(ModelStreamInfer), open(ModelStreamInfer)];
  const large = Array(30_000).fill(1);
  idle.stream.write(frame(request(...large)));
  await once(idle.stream, "response");
  silent.stream.write(frame(request(1)).subarray(0, 9));
  await vi.waitUntil(() => vi.advanceTimersByTime(300_000) && silent.code, { timeout: 10_000 });
  idle.stream.end(frame(request(2)));
  expect([silent.code, await idle.values()]).toEqual([status.DEADLINE_EXCEEDED, [large, [2]]]);
}, 30_000);

test("chunks join to their bytes, aligned where asked, whether or not their length was declared", () => {
  const chunkLists = fc.array(fc.uint8Array({ minLength: 1, maxLength: 300 }), { minLength: 2 });
  const property = fc.property(chunkLists, fc.boolean(), fc.nat(20), (chunks, isDeclared, alignedAt) => {
    const whole = Buffer.concat(chunks);
    const joiner = new Joiner(isDeclared ? whole.length : Number.NaN, alignedAt);
    for (const chunk of chunks) joiner.add(Buffer.from(chunk));
    const joined = joiner.join();
    expect([joined, (joined.byteOffset + alignedAt) % 8]).toEqual([whole, 0]);
  });
  fc.assert(property, { seed: 1 });
});
