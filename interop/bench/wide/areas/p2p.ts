import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { createDht, createPeer, type Peer } from "@pollen-ml/p2p-rpc";
import type { Agent } from "../../../tests/hivemind/agent.js";
import { Bench } from "../../hivemind/service.js";
import { connected, inPython, serve, startHivemind, startPollen } from "../../hivemind/sides.js";
import { stopAll } from "../../swarm/support.js";
import { type Sweep, sweepTable } from "../sweep.js";

type Row = Omit<Sweep, "via">;

const DHT_PEERS = 4;

function calls(peer: Peer, address: string, python: Agent): Row[] {
  const stub = Bench.getStub(peer, address);
  const stream = (message_bytes: number, usual: number): Row => ({
    feature: `Stream of ${message_bytes.toLocaleString("en-US")}-byte messages, echoed`,
    unit: "messages",
    sizes: [2, usual],
    prepare(size) {
      const message = { serializedInfo: randomBytes(message_bytes) };
      return async () => {
        let equal = 0;
        for await (const reply of stub.rpc_chat(Array(size).fill(message)))
          if (message.serializedInfo.equals(reply.serializedInfo)) equal++;
        assert.equal(equal, size);
      };
    },
    beside: inPython(python, "hivemind", "chat", { message_bytes }),
  });
  const unary: Row = {
    feature: "Unary call, echoed",
    unit: "bytes",
    sizes: [1000, 300_000],
    prepare(size) {
      const serializedInfo = randomBytes(size);
      return async () =>
        assert(serializedInfo.equals((await stub.rpc_echo({ serializedInfo })).serializedInfo));
    },
    beside: inPython(python, "hivemind", "echo"),
  };
  return [unary, stream(10, 1000), stream(5000, 500), stream(1_000_000, 5)];
}

async function records(peer: Peer, python: Agent): Promise<Row[]> {
  const dht = await createDht(peer);
  const roundTrip = async (value: unknown, ttlSeconds: number, key = randomUUID()) => {
    assert(await dht.store(key, value, { ttlSeconds }));
    return (await dht.get(key))?.value;
  };
  return [
    {
      feature: "DHT value, stored and read",
      unit: "bytes",
      sizes: [100, 20_000],
      prepare(size) {
        const value = randomBytes(size);
        // Short-lived, or the holders would soon have all that they take from one peer.
        return async () => assert(value.equals((await roundTrip(value, 1)) as Uint8Array));
      },
      beside: inPython(python, "hivemind", "dht_value"),
    },
    {
      feature: "DHT keys at once, stored and read",
      unit: "keys",
      sizes: [10, 100],
      prepare: (size) => () =>
        Promise.all(
          Array.from({ length: size }, async (_, key) => assert.equal(await roundTrip(key, 5), key)),
        ),
      beside: inPython(python, "hivemind", "dht_keys"),
    },
    {
      feature: "DHT key with subkeys, read",
      unit: "subkeys",
      sizes: [10, 300],
      async prepare(size) {
        const key = randomUUID();
        const subkeys = Array.from({ length: size }, (_, index) => `worker-${index}`);
        await Promise.all(subkeys.map((subkey) => dht.store(key, subkey, { subkey, ttlSeconds: 600 })));
        return async () => assert.equal((await dht.getEntries(key)).length, size);
      },
      beside: inPython(python, "hivemind", "dht_subkeys"),
    },
  ];
}

export async function run(): Promise<void> {
  const [peer, dhtPeer] = await Promise.all([createPeer(), createPeer()]);
  try {
    const [server, ...holders] = Array.from({ length: DHT_PEERS }, startPollen);
    const python = await connected(startHivemind(), startHivemind());
    await python.call("start_dht", { peers: DHT_PEERS });
    const addresses = await holders[0].call<string[]>("join_dht");
    for (const holder of holders.slice(1)) await holder.call("join_dht", { addresses });
    await dhtPeer.connect(addresses[0]);

    const sweep = sweepTable("Calls and the DHT");
    for (const row of calls(peer, await serve(server), python))
      await sweep({ ...row, via: "p2p", pid: server.process.pid });
    for (const row of await records(dhtPeer, python))
      await sweep({ ...row, via: "p2p", pid: holders[0].process.pid });
  } finally {
    await Promise.all([peer.stop(), dhtPeer.stop(), stopAll()]);
  }
}
