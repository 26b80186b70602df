import { ConnectionHandler, DustyRemoteBlock, fixedSpending } from "@pollen-ml/dust-client";
import { Tensor } from "@pollen-ml/tensor-serialization";
import { msgpack, serializeTensor } from "@pollen-ml/tensor-serialization/hivemind";
import { expect, test } from "vitest";
import { eventually, gated, replicated, row, scaler, startBroker, startClient } from "./support.js";

async function market(served, dust, options) {
  const server = await startBroker([served]);
  const { client, peer } = await startClient(server, options);
  if (dust) server.ledger.grant(peer.id, dust);
  const model = await replicated(client, served.info.name);
  const charge = async (request) =>
    (await model.infer({ inputs: row(1), ...request })).parameters?.dust_charged;
  return { server, peer, model, charge, account: () => server.ledger.account(peer.id) };
}

test("a bid is capped at the balance, and the reply says what was charged", async () => {
  const { charge, account } = await market(scaler("double", 2), 5);
  expect(await charge({})).toBeUndefined();
  for (const [bid, charged] of [
    [3, 3],
    [-4, 0],
    [Infinity, 2],
    [1, 0],
  ])
    expect(await charge({ bid })).toBe(charged);
  expect(account()).toMatchObject({ balance: 0, held: 0, spent: 5 });
});

test("a bid is held in the queue, and returned if the work fails or is cancelled", async () => {
  const { model, open, ran } = gated("slow");
  const { charge, account } = await market(model, 10);
  const running = charge({ id: "first", bid: 1 });
  await eventually(() => expect(ran).toEqual(["first"]));
  const leaving = new AbortController();
  const cancelled = charge({ id: "gone", bid: 4, signal: leaving.signal }).catch(({ code }) => code);
  const failed = charge({ id: "bad", bid: 2 }).catch(({ code }) => code);
  await eventually(() => expect(account()).toMatchObject({ balance: 10, held: 7 }));
  leaving.abort();
  await eventually(() => expect(account().held).toBe(3));
  open();
  expect(await Promise.all([running, cancelled, failed])).toEqual([1, "CANCELLED", "INTERNAL"]);
  expect(account()).toMatchObject({ balance: 9, held: 0 });
});

test("dust buys a place in the queue, and a new identity's bid buys nothing", async () => {
  const { model, open, ran } = gated("slow");
  const rich = await market(model, 100);
  const stranger = await replicated((await startClient(rich.server)).client, "slow");
  const replies = [rich.charge({ id: "first" })];
  await eventually(() => expect(ran).toEqual(["first"]));
  replies.push(stranger.infer({ id: "bluff", inputs: row(1), bid: 1e9 }));
  replies.push(rich.charge({ id: "low", bid: 1 }), rich.charge({ id: "high", bid: 2 }));
  await eventually(() => expect(model.statistics.queued).toBe(3));
  open();
  await Promise.all(replies);
  expect(ran).toEqual(["first", "high", "low", "bluff"]);
});

test("the payer counts what a peer has earned, and only for answers", async () => {
  const earned = [];
  const { model, open } = gated("slow");
  open();
  const { charge, server } = await market(model, 0, { onServed: (...credit) => earned.push(credit) });
  await charge({ inputs: { x: new Tensor("FP32", [3, 1], new Float32Array(3)) } });
  await expect(charge({ id: "bad" })).rejects.toThrow("it broke");
  expect(earned).toEqual([[server.peer.id, 3]]);
});

test("hivemind's door takes __dust and Petals' points, and refuses a bid that is no number", async () => {
  const { server, peer, account } = await market(scaler("ffn.0", 2), 10);
  const stub = ConnectionHandler.getStub(peer, server.peer.id);
  const charge = async (fields) => {
    const request = { uid: "ffn.0", tensors: [serializeTensor(row(1).x)], metadata: msgpack.encode(fields) };
    return msgpack.decode((await stub.rpc_forward(request)).metadata).dust_charged;
  };
  expect([await charge({ __dust: 1 }), await charge({ points: 2.5 }), await charge({ points: -1 })]).toEqual([
    1, 2.5, 0,
  ]);
  for (const __dust of ["1", null, true, [1], Number.NaN]) {
    await expect(charge({ __dust })).rejects.toThrow("a bid of dust must be a number");
  }
  expect(account()).toMatchObject({ balance: 6.5, held: 0 });
});

test("a streamed forward and backward are each charged once", async () => {
  const { server, peer, account } = await market(scaler("ffn.0", 2), 10);
  const block = await DustyRemoteBlock.connect(peer, {
    remote: server.peer.id,
    uid: "ffn.0",
    policy: fixedSpending(2),
  });
  const x = new Tensor("FP32", [2 ** 10, 2 ** 10], new Float32Array(2 ** 20).fill(3));
  const forward = await block.infer({ inputs: { x } });
  const backward = await block.backward({ inputs: { x } }, forward.outputs);
  expect([forward.outputs.y.data.at(-1), backward.outputs.x.data.at(-1)]).toEqual([6, 12]);
  expect([forward.parameters, backward.parameters]).toEqual([{ dust_charged: 2 }, { dust_charged: 2 }]);
  expect(account().spent).toBe(4);
});
