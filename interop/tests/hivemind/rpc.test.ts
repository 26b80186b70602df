import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import { createPeer, defineService } from "@pollen-ml/p2p-rpc";
import { ExpertInfo } from "@pollen-ml/tensor-serialization/hivemind";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Agent } from "./agent.js";

const text = {
  encode: (value) => ExpertInfo.encode({ serializedInfo: Buffer.from(value) }),
  decode: (encoded) => Buffer.from(ExpertInfo.decode(encoded).serializedInfo).toString(),
};
const message = { request: text, response: text };
const Echo = defineService("Echo", {
  rpc_echo: message,
  rpc_sink: { ...message, requestStream: true },
  rpc_source: { ...message, responseStream: true },
  rpc_chat: { ...message, requestStream: true, responseStream: true },
});
const METHODS = Object.keys(Echo.methods);
const script = join(import.meta.dirname, "rpc.py");
const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });

/** The same service as in rpc.py. */
class Servicer {
  events = [];
  constructor(prefix = "") {
    this.prefix = prefix;
  }
  async rpc_echo(request, { signal, remoteId }) {
    if (request === "fail") throw new PollenError("NOT_FOUND", "Pollen failed");
    if (request === "hang") {
      this.events.push("started");
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      this.events.push("cancelled");
    }
    return request === "who" ? remoteId : this.prefix + request;
  }
  async rpc_sink(requests, context) {
    let joined = "";
    for await (const request of requests) joined += request;
    return this.rpc_echo(joined, context);
  }
  rpc_source(request, context) {
    return this.rpc_chat(request.split(","), context);
  }
  async *rpc_chat(requests, context) {
    for await (const request of requests) yield await this.rpc_echo(request, context);
  }
}

async function callFrom(peer, remote, method, texts, { namespace, ...options } = {}) {
  const replies = [];
  const { requestStream, responseStream } = Echo.methods[method];
  try {
    const reply = Echo.getStub(peer, remote, { namespace })[method](
      requestStream ? texts : texts[0],
      options,
    );
    for await (const item of responseStream ? reply : [reply]) replies.push(item);
    return { replies };
  } catch (error) {
    return { replies, error: `${error.name} ${error.code}: ${error.message}` };
  }
}

async function startServer(options = {}) {
  const peer = await createPeer(options);
  onTestFinished(() => peer.stop());
  await peer.serve(Echo, new Servicer());
  return peer;
}

let agent;
let ours;
let theirs;
const servicer = new Servicer();

beforeAll(async () => {
  agent = Agent.python(script);
  ours = await createPeer();
  await ours.serve(Echo, servicer);
  await ours.serve(Echo, new Servicer("blue "), { namespace: "blue" });
  theirs = await agent.call("start", { name: "main", initial_peers: ours.addresses });
});

afterAll(() => Promise.all([agent?.stop(), ours?.stop()]));

describe.each([
  {
    direction: "Pollen calls hivemind",
    call: (method, texts, options) => callFrom(ours, theirs.id, method, texts, options),
    caller: () => ours.id,
    takeEvents: () => agent.call("take_events"),
    failure: /^RemoteError INTERNAL: .*Python failed/,
    timeout: /DEADLINE_EXCEEDED/,
  },
  {
    direction: "hivemind calls Pollen",
    call: (method, texts, { namespace, timeoutMs } = {}) =>
      agent.call("call", {
        name: "main",
        peer: ours.id,
        method,
        texts,
        namespace,
        timeout: timeoutMs && timeoutMs / 1000,
      }),
    caller: () => theirs.id,
    takeEvents: () => servicer.events.splice(0),
    failure: /^P2PHandlerError: .*NOT_FOUND: Pollen failed/,
    timeout: /TimeoutError/,
  },
])("$direction", ({ call, caller, takeEvents, failure, timeout }) => {
  test("all four shapes", async () => {
    expect(await call("rpc_echo", ["héllo"])).toEqual({ replies: ["héllo"] });
    expect(await call("rpc_sink", ["a", "b", "c"])).toEqual({ replies: ["abc"] });
    expect(await call("rpc_source", ["a,b,c"])).toEqual({ replies: ["a", "b", "c"] });
    expect(await call("rpc_chat", ["a", "b"])).toEqual({ replies: ["a", "b"] });
  });

  test("empty messages and empty streams", async () => {
    for (const method of METHODS) expect(await call(method, [""])).toEqual({ replies: [""] });
    expect(await call("rpc_chat", ["", "a", ""])).toEqual({ replies: ["", "a", ""] });
    expect(await call("rpc_sink", [])).toEqual({ replies: [""] });
    expect(await call("rpc_chat", [])).toEqual({ replies: [] });
  });

  test("messages of megabytes", async () => {
    const parts = ["a", "b", "c", "d"].map((letter) => letter.repeat(3_500_000));
    expect((await call("rpc_echo", parts)).replies[0] === parts[0]).toBe(true);
    expect((await call("rpc_chat", parts)).replies.map((reply, index) => reply === parts[index])).toEqual([
      true,
      true,
      true,
      true,
    ]);
    expect((await call("rpc_sink", parts)).replies[0] === parts.join("")).toBe(true);
  });

  test.each(METHODS)("%s: namespaces, the caller's id and errors", async (method) => {
    expect(await call(method, ["sky"], { namespace: "blue" })).toEqual({ replies: ["blue sky"] });
    expect(await call(method, ["who"])).toEqual({ replies: [caller()] });
    expect((await call(method, ["fail"])).error).toMatch(failure);
    expect((await call(method, ["x"], { namespace: "absent" })).error).toMatch(
      /UNSUPPORTED|protocols? not supported/,
    );
  });

  test("an error follows the messages before it", async () => {
    expect(await call("rpc_source", ["a,b,fail"])).toEqual({
      replies: ["a", "b"],
      error: expect.stringMatching(failure),
    });
  });

  test.each(METHODS)("%s: a timeout cancels the remote handler", async (method) => {
    expect((await call(method, ["hang"], { timeoutMs: 1000 })).error).toMatch(timeout);
    const events = [];
    await eventually(async () => {
      events.push(...(await takeEvents()));
      expect(events).toEqual(["started", "cancelled"]);
    });
  });
});

test("each side finds the other's address through a third peer of either kind", async () => {
  const far = await startServer({ initialPeers: theirs.addresses });
  const near = await agent.call("start", { name: "near", initial_peers: ours.addresses });
  // A newcomer's address reaches the routing tables a moment after its start has returned.
  await eventually(async () =>
    expect(await callFrom(far, near.id, "rpc_echo", ["found"])).toEqual({ replies: ["found"] }),
  );

  const hidden = await startServer({ initialPeers: ours.addresses });
  const request = { name: "near", peer: hidden.id, method: "rpc_echo", texts: ["found"] };
  await eventually(async () => expect(await agent.call("call", request)).toEqual({ replies: ["found"] }));
});

test.each([
  ["TLS", { encryption: ["tls"] }, {}],
  ["WebSocket", { listen: ["/ip4/127.0.0.1/tcp/0/ws"] }, { host_maddrs: ["/ip4/127.0.0.1/tcp/0/ws"] }],
])("%s, dialled from either side", async (name, options, pythonOptions) => {
  const server = await startServer(options);
  const remote = await agent.call("start", { name, initial_peers: server.addresses, ...pythonOptions });
  expect(await agent.call("call", { name, peer: server.id, method: "rpc_chat", texts: ["a"] })).toEqual({
    replies: ["a"],
  });
  const client = await startServer({ ...options, initialPeers: remote.addresses });
  expect(await callFrom(client, remote.id, "rpc_chat", ["b"])).toEqual({ replies: ["b"] });
});

test("hivemind reaches a Pollen peer through a Pollen relay", async () => {
  const relay = await startServer({ relayServer: true });
  const hidden = await startServer({ listen: [], relays: relay.addresses });
  await agent.call("start", { name: "relayed", initial_peers: hidden.addresses });
  const long = "x".repeat(2_000_000);
  const { replies, error } = await agent.call("call", {
    name: "relayed",
    peer: hidden.id,
    method: "rpc_chat",
    texts: [long],
  });
  expect([error, replies[0] === long]).toEqual([undefined, true]);
  expect(hidden.libp2p.getConnections().filter(({ direct }) => !direct)).toHaveLength(1);
});

test("identity files work on both sides", async () => {
  const folder = mkdtempSync(join(tmpdir(), "pollen-identity-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const rsa = await agent.call("start", { name: "rsa", identity_path: join(folder, "rsa") });
  expect(rsa.id).toMatch(/^Qm/);
  expect(await callFrom(await startServer(), rsa.addresses[0], "rpc_echo", ["a"])).toEqual({
    replies: ["a"],
  });
  const twin = await startServer({ identityPath: join(folder, "rsa") });
  expect(await callFrom(twin, theirs.addresses[0], "rpc_echo", ["who"])).toEqual({ replies: [rsa.id] });

  const { id } = await startServer({ identityPath: join(folder, "ours") });
  expect((await agent.call("start", { name: "ours", identity_path: join(folder, "ours") })).id).toBe(id);
});

test("hivemind cannot join a private swarm", async () => {
  const founder = await startServer({ swarm: {} });
  await expect(agent.call("start", { name: "stranger", initial_peers: founder.addresses })).rejects.toThrow(
    /bootstrap/,
  );
  expect(founder.connectedPeers).toEqual([]);
});

test("a hivemind peer that is killed mid-stream is an error, not an end", async () => {
  const doomed = Agent.python(script);
  onTestFinished(() => doomed.stop());
  const remote = await doomed.call("start", { name: "doomed" });
  const outcome = callFrom(await startServer(), remote.addresses[0], "rpc_source", ["a,hang"]);
  await eventually(async () => expect(await doomed.call("take_events")).toEqual(["started"]));
  doomed.signal("SIGKILL");
  expect((await outcome).error).toMatch(/^PollenError UNAVAILABLE/);
});
