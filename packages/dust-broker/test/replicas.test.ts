import { RemoteBlock, replicasKey, SwarmClient } from "@pollen-ml/dust-client";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  eventually,
  gated,
  infoOf,
  modelOf,
  replicated,
  row,
  scaler,
  startBroker,
  startClient,
  valuesOf,
} from "./support.js";

const call = (model, value = 1) => model.infer({ inputs: row(value) }).then(valuesOf);
const names = (client) => client.routes.map(({ model }) => model.info.name).sort();

test("an offer is signed in the DHT, and withdrawn with its model", async () => {
  const server = await startBroker([scaler("double", 2)]);
  const { client, dht } = await startClient(server);
  const model = await replicated(client, "double");
  const key = replicasKey(client.routes[0].id);
  expect(await dht.getEntries(key)).toMatchObject([
    { owner: server.peer.id, value: { fingerprint: "times 2" } },
  ]);

  await server.broker.serve([]);
  await server.broker.announced();
  expect(await dht.getEntries(key)).toMatchObject([{ value: null }]);
  await eventually(() => expect(names(client)).toEqual([]));
  await expect(call(model)).rejects.toMatchObject({ code: "UNAVAILABLE" });
  await server.broker.serve([scaler("double", 2)]);
  await eventually(async () => expect(await call(model)).toEqual([2]));
});

test("two different models under one name are never mixed, even as a failover", async () => {
  const first = await startBroker([scaler("net", 2)]);
  const { client } = await startClient(first);
  const model = await replicated(client, "net");
  await startBroker([scaler("net", 3)], first);
  await eventually(() => expect(names(client)).toEqual(["net", expect.stringMatching(/^net@\w{8}$/)]));
  const answers = await Promise.all(Array.from({ length: 50 }, () => call(model)));
  expect(new Set(answers.flat())).toEqual(new Set([2]));
  expect(await call(await client.model(names(client)[1]))).toEqual([3]);
  await first.peer.stop();
  await expect(call(await client.model("net"))).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("a different model does not take the name of a local one that is unloaded", async () => {
  const { client } = await startClient(await startBroker([scaler("net", 3)]));
  await replicated(client, "net");
  client.setLocalModels(new Map([["own", scaler("net", 2)]]));
  client.setLocalModels(new Map());
  expect(names(client)).toEqual([expect.stringMatching(/^net@/)]);
});

test.each([
  ["Pollen's", (client) => replicated(client, "double")],
  ["hivemind's", (client) => client.expert("double.1")],
])("a request through %s door waits for the successor of a model that is reloaded", async (_, find) => {
  const old = scaler("double", 2);
  const server = await startBroker([old]);
  const model = await find((await startClient(server)).client);
  const digest = Promise.withResolvers();
  const arrival = vi.spyOn(server.broker, "replacement");
  void server.broker.serve([scaler("double", 2, { fingerprint: () => digest.promise })]);
  await old.stop();
  const reply = call(model);
  await eventually(() => expect(arrival).toHaveBeenCalled());
  digest.resolve("times 2");
  expect(await reply).toEqual([2]);
});

test("requests in flight move to another replica when their peer is lost", async () => {
  const [stuck, working] = [gated("echo"), gated("echo")];
  working.open();
  const first = await startBroker([stuck.model]);
  const model = await replicated((await startClient(first)).client, "echo");
  const replies = [1, 2, 3].map((value) => call(model, value));
  await startBroker([working.model], first);
  await eventually(() => expect([model.replicas.length, stuck.model.statistics.inFlight]).toEqual([2, 3]));
  await first.peer.stop();
  expect(await Promise.all(replies)).toEqual([[1], [2], [3]]);
  stuck.open();
});

test("a chain runs forward and backward over several peers, and around a lost one", async () => {
  const first = await startBroker([scaler("a", 2)]);
  const middles = [await startBroker([scaler("b", 3)], first), await startBroker([scaler("b", 3)], first)];
  await startBroker([scaler("c", 5)], first);
  const { client } = await startClient(first);
  const middle = await replicated(client, "b", 2);
  const chain = await client.sequential(["a", "b", "c"]);
  expect(await call(chain)).toEqual([30]);
  const used = middle.replicas.find(({ requests }) => requests > 0).health.peerId;
  await middles.find(({ peer }) => peer.id === used).peer.stop();
  expect(await call(chain)).toEqual([30]);
  expect(valuesOf(await chain.backward({ inputs: row(1) }, { y: row(2).x }))).toEqual([60]);
});

test("a local copy comes first and spills over when busy, and a peer's request is not passed on", async () => {
  const copies = [gated("echo"), gated("echo")];
  const first = await startBroker([copies[0].model]);
  const nodes = [first, await startBroker([copies[1].model], first)];
  for (const [index, { peer, dht, broker }] of nodes.entries()) {
    const client = await SwarmClient.start(peer, dht);
    onTestFinished(() => client.stop());
    client.setLocalModels(broker.models);
    copies[index].model.router = await replicated(client, "echo", 2);
  }
  const inFlight = () => copies.map(({ model }) => model.statistics.inFlight);
  const replies = [call(copies[0].model)];
  await eventually(() => expect(inFlight()).toEqual([1, 0]));
  replies.push(...Array.from({ length: 19 }, () => call(copies[0].model)));
  await eventually(() => expect(inFlight()[0] + inFlight()[1]).toBe(20));
  expect(inFlight()[1]).toBeGreaterThan(0);
  for (const { open } of copies) open();
  await Promise.all(replies);
  expect(copies[1].model.router.statistics.success.count).toBe(0);
});

test("a model that breaks is withdrawn until it works again, but bad input withdraws nothing", async () => {
  let broken = false;
  const execute = async ({ inputs }) => {
    if (broken || inputs.x.data[0] < 0) throw new Error("it broke");
    return { outputs: { y: inputs.x } };
  };
  const server = await startBroker([scaler("echo", 1, { execute })]);
  const { client } = await startClient(server);
  const model = await replicated(client, "echo");
  await call(model);
  await Promise.all(Array.from({ length: 20 }, () => expect(call(model, -1)).rejects.toThrow("it broke")));
  expect(await call(model)).toEqual([1]);

  broken = true;
  await Promise.allSettled(Array.from({ length: 20 }, () => call(model)));
  await eventually(() => expect(names(client)).toEqual([]));
  broken = false;
  await eventually(() => expect(names(client)).toEqual(["echo"]));
});

test("a model is an expert where its tensors fit hivemind's protocol, and says why not otherwise", async () => {
  const text = modelOf(infoOf("text", { inputs: [{ name: "x", dtype: "BYTES", shape: [-1] }] }));
  const server = await startBroker([scaler("double", 2), text]);
  const { client, peer } = await startClient(server);
  expect(await call(await client.expert("double.1"), 4)).toEqual([8]);
  await expect(client.expert("text.1")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(RemoteBlock.connect(peer, { remote: server.peer.id, uid: "text" })).rejects.toThrow("BYTES");
});
