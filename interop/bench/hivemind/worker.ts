// Pollen's side of each case. worker.py does the same work on hivemind.
import assert from "node:assert/strict";
import { createDht, createPeer, type Dht } from "@pollen-ml/p2p-rpc";
import { Tensor } from "@pollen-ml/tensor-serialization";
import {
  type Compression,
  deserializeTensorAsync,
  type ExpertInfo,
  ExpertResponse,
  serializeTensorAsync,
} from "@pollen-ml/tensor-serialization/hivemind";
import { answerCommands } from "../../tests/swarm/commands.js";
import { Bench, connect, SMALL } from "./service.js";

interface Load {
  readonly seconds: number;
  readonly callers: number;
  readonly part_bytes: number;
}

let stub: Awaited<ReturnType<typeof connect>>;
let dht: Dht;
let keys = 0;
let input: Tensor<"FP32"> | undefined;

async function rate(step: () => Promise<unknown>, seconds: number, callers = 1): Promise<number> {
  const start = performance.now();
  let count = 0;
  const loop = async () => {
    for (; performance.now() - start < seconds * 1000; count++) await step();
  };
  await Promise.all(Array.from({ length: callers }, loop));
  return count / ((performance.now() - start) / 1000);
}

async function echo(): Promise<void> {
  assert.equal((await stub.rpc_echo(SMALL)).serializedInfo.length, 64);
}

async function bulk({ seconds, part_bytes }: Load): Promise<number> {
  const part = { serializedInfo: new Uint8Array(part_bytes) };
  const start = performance.now();
  let sent = 0;
  function* source() {
    for (; performance.now() - start < seconds * 1000; sent += part_bytes) yield part;
  }
  const { serializedInfo } = await stub.rpc_sink(source());
  assert.equal(Buffer.from(serializedInfo).toString(), `${sent}`);
  return sent / 1e3 / (performance.now() - start);
}

function randomNormal(): number {
  return Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
}

const commands = {
  async serve() {
    const peer = await createPeer();
    await peer.serve(Bench, {
      rpc_echo: (request: ExpertInfo) => request,
      rpc_chat: (requests: AsyncIterable<ExpertInfo>) => requests,
      async rpc_sink(requests: AsyncIterable<ExpertInfo>) {
        let size = 0;
        for await (const request of requests) size += request.serializedInfo.length;
        return { serializedInfo: Buffer.from(`${size}`) };
      },
    });
    return { addresses: peer.addresses };
  },

  async connect({ address }: { address: string }) {
    stub = await connect(address);
  },

  unary: ({ seconds, callers }: Load) => rate(echo, seconds, callers),

  async round_trips({ seconds }: Load) {
    let send: (request?: ExpertInfo) => void = () => {};
    async function* source() {
      for (let request: ExpertInfo | undefined = SMALL; request; ) {
        const next = new Promise<ExpertInfo | undefined>((resolve) => {
          send = resolve;
        });
        yield request;
        request = await next;
      }
    }
    const replies = stub.rpc_chat(source());
    await replies.next();
    const result = await rate(async () => {
      send(SMALL);
      assert.equal((await replies.next()).value.serializedInfo.length, 64);
    }, seconds);
    send();
    assert((await replies.next()).done);
    return result;
  },

  bulk,

  async latencies_in_bulk(load: Load) {
    let running = true;
    const transfer = bulk(load).finally(() => {
      running = false;
    });
    const latencies: number[] = [];
    while (running) {
      const start = performance.now();
      await echo();
      latencies.push(performance.now() - start);
    }
    await transfer;
    return latencies;
  },

  async join_dht({ addresses }: { addresses?: string[] }) {
    const peer = await createPeer({ initialPeers: addresses });
    dht = await createDht(peer);
    return peer.addresses;
  },

  dht_store: ({ seconds, callers }: Load) =>
    rate(async () => assert(await dht.store(keys, keys++, { ttlSeconds: 600 })), seconds, callers),

  dht_get({ seconds, callers }: Load) {
    let next = 0;
    const step = async () => {
      const key = next++ % keys;
      assert.equal((await dht.get(key))?.value, key);
    };
    return rate(step, seconds, callers);
  },

  async codec({
    seconds,
    compression,
    shape,
    wire,
  }: {
    seconds: number;
    compression: Compression;
    shape: number[];
    wire?: boolean;
  }) {
    if (`${input?.shape}` !== `${shape}`) {
      input = new Tensor("FP32", shape, new Float32Array(shape[0] * shape[1]).map(randomNormal));
    }
    const tensor = input as Tensor<"FP32">;
    let decoded = tensor;
    const result = await rate(async () => {
      let message = await serializeTensorAsync(tensor, { compression });
      if (wire) {
        [message] = ExpertResponse.decode(
          ExpertResponse.encode({ tensors: [message], metadata: new Uint8Array() }),
        ).tensors;
      }
      decoded = (await deserializeTensorAsync(message)) as typeof tensor;
    }, seconds);
    let squares = 0;
    for (let i = 0; i < tensor.data.length; i++) squares += (decoded.data[i] - tensor.data[i]) ** 2;
    assert(Math.sqrt(squares / tensor.data.length) < 0.05);
    return (result * tensor.data.byteLength) / 1e6;
  },
};

answerCommands(commands);
