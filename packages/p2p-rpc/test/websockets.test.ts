import { once } from "node:events";
import { connect, createServer } from "node:net";
import { multiaddr } from "@multiformats/multiaddr";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { eventually, startPeer } from "./support.js";

const listen = ["/ip4/127.0.0.1/tcp/0/ws"];
const portOf = (peer) => Number(peer.addresses[0].split("/")[4]);

function openSocket(peer, options) {
  const socket = new WebSocket(`ws://127.0.0.1:${portOf(peer)}`, options);
  onTestFinished(() => socket.terminate());
  return socket;
}

test("a web page gets a WebSocket only if its origin is allowed", async () => {
  const peer = await startPeer({ listen, allowedOrigins: ["https://good.example"] });
  await once(openSocket(peer, { origin: "https://good.example" }), "open");
  await expect(once(openSocket(peer, { origin: "https://other.example" }), "open")).rejects.toThrow(/401/);
});

test("a malformed frame, or a socket that goes without a word, harms no one else", async () => {
  const peer = await startPeer({ listen });
  const socket = openSocket(peer);
  const [[response]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  response.socket.write(Buffer.from("ffffffff", "hex"));
  await once(socket, "close");
  for (const leave of ["end", "resetAndDestroy"]) {
    const silent = connect(portOf(peer), "127.0.0.1").resume();
    await once(silent, "connect");
    await once(silent[leave](), "close");
  }
  expect((await startPeer({ initialPeers: peer.addresses })).connectedPeers).toEqual([peer.id]);
});

test("a dial that is abandoned closes its socket", async () => {
  const mute = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void mute.close());
  await once(mute, "listening");
  const peer = await startPeer();
  const controller = new AbortController();
  const address = multiaddr(`/ip4/127.0.0.1/tcp/${mute.address().port}/ws`);
  const dialling = peer.libp2p.dial(address, controller).catch(() => "failed");
  const [socket] = await once(mute, "connection");
  await once(socket, "data");
  controller.abort();
  await once(socket, "close");
  expect(await dialling).toBe("failed");
});

test.each(["dialler", "listener"])("a connection that the %s aborts closes its socket", async (side) => {
  const countSockets = () =>
    process.getActiveResourcesInfo().filter((name) => name === "TCPSocketWrap").length;
  const listener = await startPeer({ listen });
  const dialler = await startPeer({ listen: [] });
  await eventually(() => expect(countSockets()).toBe(0));
  await dialler.connect(listener.addresses[0]);
  await eventually(() => expect(listener.connectedPeers).toEqual([dialler.id]));
  const [aborting, other] = side === "dialler" ? [dialler, listener] : [listener, dialler];
  // Keeps kad-dht from dialling again.
  dialler.libp2p.components.connectionGater.denyDialPeer = () => true;
  aborting.libp2p.getConnections()[0].abort(new Error("cut"));
  await eventually(() => expect([other.connectedPeers, countSockets()]).toEqual([[], 0]));
});

test("a socket that never speaks does not hold up the stop", async () => {
  const peer = await startPeer({ listen });
  const silent = connect(portOf(peer), "127.0.0.1").resume();
  await once(silent, "connect");
  await startPeer({ initialPeers: peer.addresses });
  await Promise.all([peer.stop(), once(silent, "close")]);
});
