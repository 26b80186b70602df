import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { bytes, defineService, msgpack, RemoteError } from "../src/index.js";
import {
  collect,
  decode,
  Echo,
  echoHandlers,
  encode,
  eventually,
  FRAMINGS,
  failure,
  rpcStreams,
  startPair,
  untilAborted,
} from "./support.js";

/** Runs any of the four methods to its end with one request. */
function callAny(stub, name, options) {
  const { requestStream, responseStream } = Echo.methods[name];
  const reply = stub[name](requestStream ? [encode("x")] : encode("x"), options);
  return responseStream ? collect(reply) : reply;
}

describe.each(FRAMINGS)("%s framing", (framing) => {
  test("carries all four shapes, with empty messages and empty streams", async () => {
    const { stub } = await startPair(framing);
    const parts = ["a", "", "bc"].map(encode);
    expect(decode(await stub.rpc_echo(encode("hello")))).toBe("hello");
    expect(await stub.rpc_echo(encode(""))).toEqual(encode(""));
    expect(decode(await stub.rpc_sink(parts))).toBe("abc");
    expect(await stub.rpc_sink([])).toEqual(encode(""));
    expect((await collect(stub.rpc_source(encode("xyz")))).map(decode)).toEqual(["x", "y", "z"]);
    expect(await collect(stub.rpc_source(encode("")))).toEqual([]);
    expect(await collect(stub.rpc_chat(parts))).toEqual(parts);
  });

  test("uses the framing that it is meant to", async () => {
    let protocols;
    const { stub, server } = await startPair(framing, {
      rpc_echo(request) {
        protocols = rpcStreams(server).map((stream) => stream.protocol);
        return request;
      },
    });
    await stub.rpc_echo(encode(""));
    expect(protocols).toEqual([framing === "native" ? "/pollen/rpc/1.0.0" : "Echo.rpc_echo"]);
  });

  test("keeps large messages whole and in order among concurrent calls", async () => {
    const { stub } = await startPair(framing);
    const sizes = [131_072, 131_073, 3, 3_000_000, 70_000, 2_500_000, 0, 1_000_000];
    const messages = sizes.map((size) => randomBytes(size));
    const [chat, sunk, ...echoes] = await Promise.all([
      collect(stub.rpc_chat(messages)),
      stub.rpc_sink(messages),
      ...messages.map((message) => stub.rpc_echo(message)),
    ]);
    for (const replies of [chat, echoes]) {
      expect(replies.map((reply, index) => messages[index].equals(reply))).toEqual(sizes.map(() => true));
    }
    expect(Buffer.concat(messages).equals(sunk)).toBe(true);
  });

  test("lets a producer reuse its buffer", async () => {
    const { stub } = await startPair(framing);
    function* refill() {
      const buffer = new Uint8Array(300_000);
      for (let value = 0; value < 30; value++) yield buffer.fill(value);
    }
    const replies = await collect(stub.rpc_chat(refill()));
    expect(replies.map((reply) => [reply[0], reply.at(-1)])).toEqual(
      Array.from({ length: 30 }, (_, i) => [i, i]),
    );
  });

  test("sends a message that its codec gives in pieces, and lets a handler reuse its reply", async () => {
    const encodePieces = (message) => [message.subarray(0, 5), message.subarray(5, 5), message.subarray(5)];
    const codec = { ...bytes, encode: (message) => message.slice(), encodePieces };
    const message = { request: codec, response: codec };
    const Pieces = defineService("Pieces", {
      rpc_echo: message,
      rpc_chat: { ...message, requestStream: true, responseStream: true },
    });
    const { server, client } = await startPair(framing);
    await server.serve(Pieces, {
      rpc_echo(request) {
        const reply = new Uint8Array(request);
        setImmediate(() => reply.fill(0));
        return reply;
      },
      rpc_chat: (requests) => requests,
    });
    const stub = Pieces.getStub(client, server.id);
    for (const size of [9, 100_000, 2 ** 21]) {
      const sent = new Uint8Array(size).map((_, index) => index % 251);
      const replies = [await stub.rpc_echo(sent), ...(await collect(stub.rpc_chat([sent])))];
      expect(replies.map((reply) => Buffer.compare(reply, sent))).toEqual([0, 0]);
    }
  });

  test("tells the handler who calls", async () => {
    const { stub, client } = await startPair(framing, {
      rpc_echo: (_, { remoteId, method }) => encode(`${remoteId} ${method.handle}`),
    });
    expect(decode(await stub.rpc_echo(encode("")))).toBe(`${client.id} Echo.rpc_echo`);
  });

  test("keeps namespaces apart, and adds and removes handlers", async () => {
    const { stub, server, client, registration } = await startPair(framing);
    await server.serve(Echo, { ...echoHandlers, rpc_echo: () => encode("blue") }, { namespace: "blue" });
    const blue = Echo.getStub(client, server.id, { namespace: "blue" });
    expect(decode(await blue.rpc_echo(encode("plain")))).toBe("blue");
    expect(decode(await stub.rpc_echo(encode("plain")))).toBe("plain");
    await registration.stop();
    await expect(stub.rpc_echo(encode(""))).rejects.toMatchObject({
      code: "UNSUPPORTED",
      message: "the peer does not serve Echo.rpc_echo",
    });
    expect(decode(await blue.rpc_echo(encode("")))).toBe("blue");
    await server.serve(Echo, echoHandlers);
    await registration.stop();
    expect(decode(await stub.rpc_echo(encode("back")))).toBe("back");
  });

  describe.each(Object.keys(Echo.methods))("%s", (name) => {
    test("reports a handler's error with its code", async () => {
      const { stub } = await startPair(framing, {
        [name]: () => Promise.reject(failure("NOT_FOUND", "no é")),
      });
      const error = await callAny(stub, name).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(RemoteError);
      expect(error).toMatchObject({ code: "NOT_FOUND", message: "no é" });
    });

    test("cancels the remote handler on abort and on timeout", async () => {
      const signals = [];
      const { stub } = await startPair(framing, {
        [name](_, { signal }) {
          signals.push(signal);
          return untilAborted(signal);
        },
      });
      const controller = new AbortController();
      const cancelled = callAny(stub, name, { signal: controller.signal });
      await eventually(() => expect(signals).toHaveLength(1));
      controller.abort();
      await expect(cancelled).rejects.toMatchObject({ code: "CANCELLED" });
      await eventually(() => expect(signals[0].aborted).toBe(true));

      // On a loaded machine a short timeout may pass before the handler starts.
      for (let timeoutMs = 20; signals.length < 2; timeoutMs *= 2) {
        await expect(callAny(stub, name, { timeoutMs })).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
      }
      await eventually(() => expect(signals[1].aborted).toBe(true));
    });

    test("fails when the connection is cut or the server stops", async () => {
      let started = 0;
      const { stub, server } = await startPair(framing, {
        [name](_, { signal }) {
          started++;
          return untilAborted(signal);
        },
      });
      const cuts = [() => server.libp2p.getConnections()[0].abort(new Error("cut")), () => server.stop()];
      for (const [index, cut] of cuts.entries()) {
        const outcome = callAny(stub, name).catch((error) => error);
        await eventually(() => expect(started).toBe(index + 1));
        await cut();
        expect(await outcome).toMatchObject({ code: "UNAVAILABLE" });
      }
    });
  });

  test("delivers the messages that came before an error", async () => {
    const { stub } = await startPair(framing, {
      *rpc_source() {
        yield encode("one");
        throw new Error("then this");
      },
    });
    const stream = stub.rpc_source(encode(""));
    expect(decode((await stream.next()).value)).toBe("one");
    await expect(stream.next()).rejects.toMatchObject({ code: "INTERNAL", message: "then this" });
  });

  test("a failing request stream is an error on both sides, never a clean end", async () => {
    let seen;
    const first = Promise.withResolvers();
    const { stub } = await startPair(framing, {
      async rpc_sink(requests) {
        try {
          for await (const _ of requests) first.resolve();
          seen = "clean end";
        } catch {
          seen = "error";
        }
        return encode("");
      },
    });
    async function* broken() {
      yield encode("a");
      await first.promise;
      throw failure("DATA_LOSS");
    }
    await expect(stub.rpc_sink(broken())).rejects.toMatchObject({ code: "DATA_LOSS" });
    await eventually(() => expect(seen).toBe("error"));
  });

  test("a reader that never reads stops the producer, and leaving ends it", async () => {
    const PART = 65_536;
    let produced = 0;
    let ended = false;
    const { stub } = await startPair(framing, {
      *rpc_source() {
        try {
          for (; ; produced += PART) yield new Uint8Array(PART);
        } finally {
          ended = true;
        }
      },
    });
    const stream = stub.rpc_source(encode(""));
    await stream.next();
    for (let round = 0; round < 300; round++) await stub.rpc_echo(encode("others go on"));
    expect(produced).toBeLessThan(8 * 2 ** 20);
    for (let part = 0; part < 200; part++) expect((await stream.next()).value).toHaveLength(PART);
    await stream.return();
    await eventually(() => expect(ended).toBe(true));
  });

  test("a handler that never reads stops the caller's producer, even of empty messages", async () => {
    let produced = 0;
    const { stub } = await startPair(framing, { rpc_sink: (_, { signal }) => untilAborted(signal) });
    function* endless(size) {
      for (; ; produced += size + 9) yield new Uint8Array(size);
    }
    const controller = new AbortController();
    const calls = [0, 65_536].map((size) =>
      stub.rpc_sink(endless(size), { signal: controller.signal }).catch((error) => error.code),
    );
    for (let round = 0; round < 300; round++) await stub.rpc_echo(encode("others go on"));
    expect(produced).toBeLessThan(16 * 2 ** 20);
    controller.abort();
    expect(await Promise.all(calls)).toEqual(["CANCELLED", "CANCELLED"]);
  });

  test("a message over the limit fails only its call, in either direction", async () => {
    const small = { maxMessageBytes: 200_000 };
    const big = new Uint8Array(300_000);
    for (const [serverOptions, clientOptions] of [
      [small, {}],
      [{}, small],
    ]) {
      const { stub } = await startPair(framing, { rpc_source: () => [big] }, serverOptions, clientOptions);
      await expect(stub.rpc_sink([big])).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
      await expect(collect(stub.rpc_source(encode("")))).rejects.toThrow(/maxMessageBytes/);
      expect(decode(await stub.rpc_echo(encode("fine")))).toBe("fine");
    }
  });

  test("a message that its codec refuses fails that call and names the method", async () => {
    const { server, client, stub } = await startPair(framing);
    await server.serve(defineService("Packed", { rpc_go: { request: msgpack, response: bytes } }), {
      rpc_go: () => "not bytes",
    });
    const raw = defineService("Packed", { rpc_go: { request: bytes, response: bytes } }).getStub(
      client,
      server.id,
    );
    await expect(raw.rpc_go(Uint8Array.of(0x92))).rejects.toThrow(
      /cannot decode the request of Packed.rpc_go/,
    );
    await expect(raw.rpc_go(Uint8Array.of(1))).rejects.toThrow(/cannot encode the response of Packed.rpc_go/);
    await expect(stub.rpc_echo("text")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(stub.rpc_sink(5)).rejects.toThrow(/must be iterable/);
  });
});

test("hivemind's framing refuses a unary message over 4 MiB instead of hanging", async () => {
  const big = new Uint8Array(4 * 2 ** 20);
  const { stub } = await startPair("hivemind", { rpc_echo: () => big });
  await expect(stub.rpc_echo(big)).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  await expect(stub.rpc_echo(encode(""))).rejects.toMatchObject({
    name: "RemoteError",
    code: "LIMIT_EXCEEDED",
  });
});

test("a small call overtakes a large message", async () => {
  const { stub } = await startPair("native", { rpc_echo: (request) => request.subarray(0, 1) });
  await stub.rpc_echo(encode(""));
  const order = [];
  await Promise.all(
    [48 * 2 ** 20, 1].map((size) => stub.rpc_echo(new Uint8Array(size)).then(() => order.push(size))),
  );
  expect(order[0]).toBe(1);
});

test("the handler sees the caller's deadline", async () => {
  const { stub } = await startPair("native", { rpc_echo: (_, { deadline }) => encode(`${deadline}`) });
  const before = Date.now();
  const deadline = Number(decode(await stub.rpc_echo(encode(""), { timeoutMs: 600_000 })));
  expect(deadline).toBeGreaterThan(before + 540_000);
  expect(deadline).toBeLessThanOrEqual(Date.now() + 600_000);
  expect(decode(await stub.rpc_echo(encode("")))).toBe("undefined");
});
