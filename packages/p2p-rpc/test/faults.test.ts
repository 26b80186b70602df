import { fork } from "node:child_process";
import { getEventListeners, on, once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { Transform } from "node:stream";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Envelope } from "../src/framing/hivemind/messages.js";
import { Frame, NATIVE_PROTOCOL, uint32 } from "../src/framing/native/frames.js";
import { FrameReader } from "../src/framing/native/reader.js";
import { MAX_CONCURRENT_CALLS } from "../src/limits.js";
import {
  collect,
  decode,
  Echo,
  echoHandlers,
  encode,
  eventually,
  FRAMINGS,
  rpcStreams,
  startPair,
  startPeer,
  untilAborted,
} from "./support.js";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");
const hex = (text) => Buffer.from(text, "hex");
const frame = (type, id, payload = hex("")) =>
  Buffer.concat([Buffer.of(type), uint32(id), uint32(payload.length), payload]);
const open = (id, name) => frame(Frame.OPEN, id, Buffer.from(`\0\0\0\0Echo.${name}`));
const rawStream = (client, server, protocol) =>
  client.libp2p.dialProtocol(server.libp2p.peerId, protocol, { maxOutboundStreams: MAX_CONCURRENT_CALLS });
const expectWorking = async (stub) => expect(decode(await stub.rpc_echo(encode("fine")))).toBe("fine");

function record(stream) {
  const chunks = [];
  stream.addEventListener("message", ({ data }) => chunks.push(data.subarray()));
  return () => Buffer.concat(chunks).toString("latin1");
}

test("frames are the same wherever the chunks are cut", () => {
  const frames = fc.array(fc.tuple(fc.constantFrom(Frame.MESSAGE, Frame.END), fc.nat(), fc.uint8Array()));
  fc.assert(
    fc.property(frames, fc.infiniteStream(fc.integer({ min: 1, max: 30 })), (sent, sizes) => {
      const read = [];
      const reader = new FrameReader((...parts) => read.push(parts));
      let rest = Buffer.concat(sent.map((parts) => frame(...parts)));
      while (rest.length > 0) {
        const size = sizes.next().value;
        reader.push(rest.subarray(0, size));
        rest = rest.subarray(size);
      }
      expect(read).toEqual(sent);
    }),
  );
});

describe("a caller that sends", () => {
  test.each([
    ["an oversized message", [frame(Frame.BEGIN, 1, uint32(2 ** 32 - 1))], /maxMessageBytes/],
    ["a stray fragment", [frame(Frame.FRAGMENT, 1, hex("00"))], /does not fit/],
    ["a truncated message", [frame(Frame.BEGIN, 1, uint32(9)), frame(Frame.END, 1)], /unexpected frame/],
    ["beyond its credit", Array(20).fill(frame(Frame.MESSAGE, 1, Buffer.alloc(2 ** 17))), /without credit/],
  ])("%s loses that call and keeps its stream", async (_, frames, problem) => {
    const { client, server } = await startPair("native", {
      rpc_sink: (_, { signal }) => untilAborted(signal),
    });
    const stream = await rawStream(client, server, NATIVE_PROTOCOL);
    const received = record(stream);
    stream.send(Buffer.concat([open(1, "rpc_sink"), ...frames]));
    await eventually(() => expect(received()).toMatch(problem));
    stream.send(
      Buffer.concat([
        open(2, "rpc_echo"),
        frame(Frame.MESSAGE, 2, encode("still here")),
        frame(Frame.END, 2),
      ]),
    );
    await eventually(() => expect(received()).toContain("still here"));
  });

  test.each([
    ["garbage", NATIVE_PROTOCOL, "630000000000000000"],
    ["an oversized frame", NATIVE_PROTOCOL, "0201000000ffffffff"],
    ["garbage", "Echo.rpc_echo", "03ffffff"],
    ["an oversized frame", "Echo.rpc_echo", "ffffffff07"],
    ["an endless length", "Echo.rpc_echo", "ffffffffffffff"],
    ["garbage", "Echo.rpc_sink", "63"],
    ["an oversized frame", "Echo.rpc_sink", "00ffffffffffffffff"],
    ["an oversized error", "Echo.rpc_sink", "01ffffffffffffffff"],
  ])("%s on %s has that stream ended, and no other", async (_, protocol, bytes) => {
    const { client, server, stub } = await startPair("native");
    const stream = await rawStream(client, server, protocol);
    stream.send(hex(bytes));
    await eventually(() => expect(stream.remoteWriteStatus).toBe("closed"));
    expect(client.connectedPeers).toEqual([server.id]);
    await expectWorking(stub);
  });

  test("a truncated frame gives the handler an error, not an end", async () => {
    let outcome;
    const { client, server } = await startPair("native", {
      async rpc_sink(requests) {
        outcome = "reading";
        outcome = await collect(requests).catch((error) => error.code);
      },
    });
    const stream = await rawStream(client, server, "Echo.rpc_sink");
    stream.send(hex("000000000000000009abcd"));
    await eventually(() => expect(outcome).toBe("reading"));
    await stream.close();
    await eventually(() => expect(outcome).toBe("CANCELLED"));
  });
});

test.each([
  ["garbage", NATIVE_PROTOCOL, "630000000000000000", "UNAVAILABLE"],
  ["a truncated frame", NATIVE_PROTOCOL, "020100000009000000abcd", "UNAVAILABLE"],
  ["garbage", "Echo.rpc_echo", "03ffffff", "INVALID_ARGUMENT"],
  ["a truncated frame", "Echo.rpc_echo", "09abcd", "UNAVAILABLE"],
  ["an oversized frame", "Echo.rpc_echo", "ffffffff07", "LIMIT_EXCEEDED"],
  ["garbage", "Echo.rpc_source", "63", "INVALID_ARGUMENT"],
  ["a truncated frame", "Echo.rpc_source", "000000000000000009abcd", "UNAVAILABLE"],
  ["an oversized frame", "Echo.rpc_source", "00ffffffffffffffff", "LIMIT_EXCEEDED"],
])("a reply of %s on %s fails the call", async (_, protocol, bytes, code) => {
  const { server, stub } = await startPair("hivemind");
  const answer = (stream) => {
    const reply = () => {
      stream.send(hex(bytes));
      stream.close().catch(() => {});
    };
    stream.addEventListener("message", reply, { once: true });
  };
  await server.libp2p.handle(protocol, answer, { force: true });
  const call =
    protocol === "Echo.rpc_echo" ? stub.rpc_echo(encode("")) : collect(stub.rpc_source(encode("")));
  await expect(call).rejects.toMatchObject({ code });
});

describe.each(FRAMINGS)("%s framing", (framing) => {
  test("a peer that is killed fails the calls in flight", async () => {
    const child = fork(join(import.meta.dirname, "doomed-server.js"), [framing], { execArgv: [] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const messages = on(child, "message");
    const [address] = (await messages.next()).value;
    const stub = Echo.getStub(await startPeer(), address);
    const stream = stub.rpc_source(encode("first"));
    expect(decode((await stream.next()).value)).toBe("first");
    const calls = [stub.rpc_echo(encode("")), stream.next()].map((call) => call.catch((error) => error.code));
    await messages.next();
    await messages.next();
    child.kill("SIGKILL");
    expect(await Promise.all(calls)).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
  });

  test("replies that are never read are held only up to maxBufferedBytes", async () => {
    const reply = new Uint8Array(2 ** 20);
    const signals = [];
    const rpc_echo = (_, { signal }) => {
      signals.push(signal);
      return reply;
    };
    const { client, server, stub } = await startPair(
      framing,
      { rpc_echo },
      { maxBufferedBytes: 4 * 2 ** 20 },
    );
    const envelope = Envelope.encode({ callId: new Uint8Array(16), callUnary: { data: hex("00") } });
    const streams = [];
    for (let id = 0; id < 20; id++) {
      if (framing === "hivemind" || id === 0) {
        streams.unshift(
          await rawStream(client, server, framing === "native" ? NATIVE_PROTOCOL : "Echo.rpc_echo"),
        );
        streams[0].pause();
      }
      const request =
        framing === "native"
          ? [open(id, "rpc_echo"), frame(Frame.MESSAGE, id), frame(Frame.END, id)]
          : [Buffer.of(envelope.length), envelope];
      streams[0].send(Buffer.concat(request));
    }
    await eventually(() => expect(signals).toHaveLength(20));
    expect(signals.filter(({ reason }) => reason?.code === "LIMIT_EXCEEDED").length).toBeGreaterThanOrEqual(
      15,
    );

    for (const stream of streams) stream.abort(new Error("done"));
    await eventually(() => expect(rpcStreams(server)).toEqual([]));
    for (let round = 0; round < 3; round++) await Promise.all([1, 2, 3].map(() => stub.rpc_echo(encode(""))));
  });

  // A stream for each call makes hivemind's framing some fifty times slower.
  const calls = framing === "native" ? 100_000 : 2000;
  test(`${calls} calls leave no stream, timer, listener or memory`, async () => {
    const { client, server, stub } = await startPair(framing, {
      rpc_echo: (request, { signal }) => (request[0] ? untilAborted(signal) : request),
    });
    const { signal } = new AbortController();
    const options = { signal, timeoutMs: 600_000 };
    const kinds = [
      () => stub.rpc_sink([hex("01")], options),
      () => collect(stub.rpc_chat([hex("01")], options)),
      async () => {
        const stream = stub.rpc_source(hex("0102"), options);
        await stream.next();
        await stream.return();
      },
      () => stub.rpc_echo(hex("01"), { signal, timeoutMs: 1 }).catch(() => {}),
    ];
    async function run(count) {
      let next = 0;
      const caller = async () => {
        while (next++ < count) await (kinds[next % 16]?.() ?? stub.rpc_echo(hex("00"), options));
      };
      await Promise.all(Array.from({ length: 100 }, caller));
      const kept = framing === "native" ? 1 : 0;
      await eventually(() =>
        expect([client, server].map((peer) => rpcStreams(peer).length)).toEqual([kept, kept]),
      );
      collectGarbage();
      const timers = process.getActiveResourcesInfo().filter((name) => name === "Timeout").length;
      return { timers, heap: process.memoryUsage().heapUsed };
    }
    const before = await run(calls / 4);
    const after = await run(calls);
    expect(getEventListeners(signal, "abort")).toEqual([]);
    // libp2p has a few timers of its own that come and go.
    expect(after.timers).toBeLessThan(before.timers + 10);
    expect(after.heap - before.heap).toBeLessThan(3 * 2 ** 20);
  }, 180_000);
});

describe("a peer's connections share maxTotalBufferedBytes", () => {
  const limits = { maxBufferedBytes: 4 * 2 ** 20 };
  const large = new Uint8Array(3 * 2 ** 20);

  async function crowd(server, frames) {
    const streams = [];
    for (let count = 0; count < 2; count++) {
      const other = await startPeer({ initialPeers: server.addresses });
      streams.push(await rawStream(other, server, NATIVE_PROTOCOL));
      streams[count].pause();
      streams[count].send(Buffer.concat(frames));
    }
    return streams;
  }

  const unfinished = [open(1, "rpc_echo"), frame(Frame.BEGIN, 1, uint32(large.length))];
  const unread = Array.from({ length: 28 }, (_, id) => [
    open(id, "rpc_source"),
    frame(Frame.MESSAGE, id),
    frame(Frame.END, id),
  ]).flat();

  test.each([
    ["input", unfinished],
    ["small replies", unread],
  ])("of %s, and small calls go on when it is spent", async (_, frames) => {
    const rpc_source = () => [new Uint8Array(2 ** 17)];
    const { server, stub } = await startPair("native", { rpc_source }, limits);
    const streams = await crowd(server, frames);
    const full = { code: "UNAVAILABLE", message: expect.stringContaining("maxTotalBufferedBytes") };
    await eventually(() => expect(stub.rpc_echo(large).then(() => {})).rejects.toMatchObject(full));
    await expectWorking(stub);
    for (const stream of streams) stream.abort(new Error("done"));
    await eventually(async () => expect((await stub.rpc_echo(large)).length).toBe(large.length));
  });
});

/** Resolves to the proxy's sockets. */
async function connectThroughProxy(client, server, delayMs = 0) {
  const sockets = [];
  const proxy = createServer((near) => {
    const far = connect(Number(server.addresses[0].split("/")[4]), "127.0.0.1");
    sockets.push(near, far);
    for (const socket of sockets) socket.on("error", () => {});
    const delayed = new Transform({ transform: (chunk, _, done) => setTimeout(done, delayMs, null, chunk) });
    near.pipe(far).pipe(delayed).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
  });
  await client.connect(`/ip4/127.0.0.1/tcp/${proxy.address().port}/p2p/${server.id}`);
  return sockets;
}

test("the streams to a far peer get a wider window", async () => {
  const [server, client] = [await startPeer(), await startPeer()];
  await server.serve(Echo, echoHandlers);
  await connectThroughProxy(client, server, 30);
  await expectWorking(Echo.getStub(client, server.id));
  await eventually(() => expect(rpcStreams(client)[0].maxStreamWindowSize).toBe(4 * 2 ** 20));
});

test("a quiet connection is kept while it answers pings, and dropped once it is cut", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const [server, client] = [await startPeer(), await startPeer()];
  const sockets = await connectThroughProxy(client, server);
  const connections = () => [client, server].map((peer) => peer.connectedPeers.length);
  await eventually(() => expect(connections()).toEqual([1, 1]));
  const pings = [client, server].map((peer) => vi.spyOn(peer.libp2p.getConnections()[0].muxer, "ping"));
  for (let round = 0; round < 4; round++) {
    vi.advanceTimersByTime(8000);
    const roundTrips = await Promise.all(pings.map(({ mock }) => mock.results[round]?.value));
    expect(roundTrips).toEqual([expect.any(Number), expect.any(Number)]);
  }
  expect(connections()).toEqual([1, 1]);
  for (const socket of sockets) socket.unpipe();
  await eventually(() => {
    vi.advanceTimersByTime(4000);
    expect(connections()).toEqual([0, 0]);
  });
});

test("a peer that came once is forgotten within the day", async () => {
  const { server, client } = await startPair("native");
  const remembered = async () =>
    (await collect(server.libp2p.components.datastore.queryKeys({ prefix: "/peers" }))).map(String);
  const isRemembered = async () =>
    (await remembered()).some((key) => key.endsWith(client.libp2p.peerId.toCID().toString()));
  await eventually(async () => expect(await isRemembered()).toBe(true));
  await client.stop();
  await eventually(() => expect(server.connectedPeers).toEqual([]));
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  await eventually(async () => {
    vi.setSystemTime(Date.now() + 24 * 3600 * 1000);
    expect(await isRemembered()).toBe(false);
  });
});

test("calls over the limit wait their turn, and one that gives up is let go at once", async () => {
  const gate = Promise.withResolvers();
  let started = 0;
  const { stub } = await startPair("native", {
    rpc_echo(request) {
      started++;
      return gate.promise.then(() => request);
    },
  });
  const sent = Array.from({ length: 3 * MAX_CONCURRENT_CALLS }, (_, index) => `${index}`);
  const replies = Promise.all(sent.map((text) => stub.rpc_echo(encode(text))));
  await eventually(() => expect(started).toBe(MAX_CONCURRENT_CALLS));
  const request = new WeakRef(encode("given up"));
  const code = await stub.rpc_echo(request.deref(), { timeoutMs: 1 }).catch((error) => error.code);
  expect(code).toBe("DEADLINE_EXCEEDED");
  await new Promise(setImmediate);
  collectGarbage();
  expect(request.deref()).toBeUndefined();
  gate.resolve();
  expect((await replies).map(decode)).toEqual(sent);
});
