import { Budget, parameterSpending, SwarmClient } from "@pollen-ml/dust-client";
import { EnsembleModel } from "@pollen-ml/model-runtime";
import { expect, onTestFinished, test } from "vitest";
import {
  eventually,
  infoOf,
  replicated,
  row,
  scaler,
  startBroker,
  startClient,
  valuesOf,
} from "./support.js";

/** Runs `holder.step` twice. */
function twice(holder) {
  const steps = [
    { model: "step", inputs: { x: "x" }, outputs: { y: "between" } },
    { model: "step", inputs: { x: "between" }, outputs: { y: "y" } },
  ];
  return new EnsembleModel({ ...infoOf("twice"), steps }, { find: () => holder.step, listeners: new Set() });
}

/** A node that serves an ensemble whose step is on another. */
async function splitEnsemble(options) {
  const far = await startBroker([scaler("step", 2)]);
  const near = await startBroker([], far);
  const client = await SwarmClient.start(near.peer, near.dht, options);
  onTestFinished(() => client.stop());
  const ensemble = twice({ step: await replicated(client, "step") });
  await near.broker.serve([ensemble]);
  client.setLocalModels(near.broker.models);
  ensemble.router = await client.model("twice");
  far.ledger.grant(near.peer.id, 100);
  return { far, near, ensemble, spentFar: () => far.ledger.account(near.peer.id).spent };
}

test("a bid on an ensemble is taken once, and its steps share it", async () => {
  const budget = new Budget(10);
  const { ensemble, spentFar } = await splitEnsemble({ policy: parameterSpending(budget) });
  const response = await ensemble.infer({ inputs: row(1), parameters: { dust: 3 } });
  expect([valuesOf(response), response.parameters, spentFar()]).toEqual([[4], { dust_charged: 3 }, 3]);
});

test("a peer that serves the steps of its own request earns nothing, and spends nothing of the node's", async () => {
  const earned = [];
  const { far, near, spentFar } = await splitEnsemble({ onServed: (...credit) => earned.push(credit) });
  near.ledger.grant(far.peer.id, 10);
  const client = await SwarmClient.start(far.peer, far.dht);
  onTestFinished(() => client.stop());
  const response = await (await replicated(client, "twice")).infer({ inputs: row(1), bid: 4 });
  expect([valuesOf(response), response.parameters]).toEqual([[4], { dust_charged: 4 }]);
  expect([earned, spentFar()]).toEqual([[], 0]);
});

test("ensembles on two nodes that name each other fail the request at once", async () => {
  const holders = [{}, {}];
  const ensembles = holders.map(twice);
  const first = await startBroker([ensembles[0]]);
  const nodes = [first, await startBroker([ensembles[1]], first)];
  for (const [index, { peer, dht }] of nodes.entries()) {
    const client = await SwarmClient.start(peer, dht);
    onTestFinished(() => client.stop());
    holders[index].step = await replicated(client, "twice");
  }
  await expect(ensembles[0].infer({ inputs: row(1) })).rejects.toMatchObject({
    code: "FAILED_PRECONDITION",
    message: expect.stringContaining("MAX_HOPS"),
  });
});

test("ensembles are replicas for as long as their steps are", async () => {
  const holders = [{ step: scaler("step", 2) }, { step: scaler("step", 2) }];
  const ensembles = holders.map(twice);
  const first = await startBroker([ensembles[0]]);
  await startBroker([ensembles[1]], first);
  const { client } = await startClient(first);
  const model = await replicated(client, "twice", 2);

  holders[0].step = scaler("step", 3);
  const answers = await Promise.all(Array.from({ length: 20 }, () => model.infer({ inputs: row(1) })));
  expect(new Set(answers.flatMap(valuesOf))).toEqual(new Set([4]));
  await first.broker.serve([ensembles[0]]);
  await eventually(() => expect(client.routes.map(({ model }) => model.replicas.length)).toEqual([1, 1]));
});

test("an ensemble with a step that cannot be matched has no fingerprint", async () => {
  expect(await twice({ step: scaler("step", 2, { fingerprint: undefined }) }).fingerprint()).toBeUndefined();
});
