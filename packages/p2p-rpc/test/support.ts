import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import { onTestFinished, vi } from "vitest";
import { NATIVE_PROTOCOL } from "../src/framing/native/frames.js";
import { bytes, createPeer, defineService } from "../src/index.js";

const message = { request: bytes, response: bytes };

export const Echo = defineService("Echo", {
  rpc_echo: message,
  rpc_sink: { ...message, requestStream: true },
  rpc_source: { ...message, responseStream: true },
  rpc_chat: { ...message, requestStream: true, responseStream: true },
});

export const encode = (text) => new TextEncoder().encode(text);
export const decode = (encoded) => new TextDecoder().decode(encoded);

export const echoHandlers = {
  rpc_echo: (request) => request,
  async rpc_sink(requests) {
    return Buffer.concat(await collect(requests));
  },
  *rpc_source(request) {
    for (const byte of request) yield Uint8Array.of(byte);
  },
  rpc_chat: (requests) => requests,
};

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });

export const untilAborted = (signal) =>
  new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason));
  });

export const failure = (code, text = "broken") => new PollenError(code, text);

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "pollen-p2p-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function startPeer(options = {}) {
  const peer = await createPeer(options);
  onTestFinished(() => peer.stop());
  return peer;
}

export const FRAMINGS = ["native", "hivemind"];

/** A server and a client. A server that does not offer Pollen's framing is called in hivemind's. */
export async function startPair(framing, handlers = {}, serverOptions = {}, clientOptions = {}) {
  const server = await startPeer(serverOptions);
  if (framing === "hivemind") await server.libp2p.unhandle(NATIVE_PROTOCOL);
  const registration = await server.serve(Echo, { ...echoHandlers, ...handlers });
  const client = await startPeer({ initialPeers: server.addresses, ...clientOptions });
  return { server, client, registration, stub: Echo.getStub(client, server.id) };
}

export function rpcStreams(peer) {
  const streams = peer.libp2p.getConnections().flatMap((connection) => connection.streams);
  return streams.filter(({ protocol }) => protocol === NATIVE_PROTOCOL || protocol.includes(".rpc_"));
}
