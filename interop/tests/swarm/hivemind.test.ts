import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { DustyRemoteBlock, fixedSpending, SwarmClient } from "@pollen-ml/dust-client";
import { createDht, createPeer } from "@pollen-ml/p2p-rpc";
import { fromNpy } from "@pollen-ml/tensor-serialization";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";

const here = (name) => join(import.meta.dirname, name);
const folder = mkdtempSync(join(tmpdir(), "pollen-experts-"));
const saved = (name) => fromNpy(readFileSync(join(folder, `${name}.npy`)));
const hivemind = (script, ...args) =>
  new Service(python("hivemind"), ["-B", here(script), ...args], {
    env: { ...process.env, PYTHONPATH: here("../hivemind") },
  });
let server;
let address;
let peer;
let client;
let node;

function expectClose(actual, expected, tolerance = 1e-4) {
  expect(actual.shape).toEqual(expected.shape);
  const gap = actual.data.reduce(
    (worst, value, index) => Math.max(worst, Math.abs(value - expected.data[index])),
    0,
  );
  expect(gap).toBeLessThan(tolerance);
}

beforeAll(async () => {
  python("triton");
  server = hivemind("experts.py", folder);
  [, address] = await server.waitForOutput(/serving at (\S+)\n/);
  peer = await createPeer({ initialPeers: [address] });
  client = await SwarmClient.start(peer, await createDht(peer));
  node = await startPollen([join(repositoryRoot, "examples/models"), "--open-swarm", address]);
});

afterAll(async () => {
  await client?.stop();
  await Promise.all([peer?.stop(), node?.stop(), server?.stop("SIGKILL")]);
  rmSync(folder, { recursive: true });
});

test.each([
  ["ffn.0", "small", 1e-4],
  ["ffn.0", "large", 1e-4],
  ["half.0", "large", 2e-2],
])("forward and backward on %s, %s, match torch", async (uid, size, tolerance) => {
  const expert = await client.model(uid);
  const request = { inputs: { input_0: saved(`${size}-x`) } };
  expectClose((await expert.infer(request)).outputs.output_0, saved(`${size}-y`), tolerance);
  const { outputs } = await expert.backward(request, { output_0: saved(`${size}-dy`) });
  expectClose(outputs.input_0, saved(`${size}-dx`), tolerance);
});

test("an expert with a keyword and two outputs answers through the Triton port", async () => {
  const caller = new ModelClient(node.http, "gate.0");
  onTestFinished(() => caller.close());
  const { output_0, output_1 } = await caller.inferSample({
    input_0: Array(32).fill(4),
    gate: Array(32).fill(0),
  });
  expect([output_0.data[31], output_1.data[0]]).toEqual([2, 128]);
});

test("a stock server takes no notice of a bid", async () => {
  const block = await DustyRemoteBlock.connect(peer, {
    remote: address,
    uid: "ffn.0",
    policy: fixedSpending(1),
  });
  for (const size of ["small", "large"])
    expectClose((await block.forward([saved(`${size}-x`)]))[0], saved(`${size}-y`));
});

test("a stock Triton client calls an expert through the node", async () => {
  const args = [here("stock_client.py"), node.http, node.grpc, "ffn.0", join(folder, "small")];
  await promisify(execFile)(python("triton"), args);
  for (const protocol of ["grpc", "http"]) expectClose(saved(`small-${protocol}`), saved("small-y"));
});

test("get_experts finds the node's model, and RemoteExpert calls it", async () => {
  const caller = hivemind("caller.py", address);
  onTestFinished(() => caller.stop("SIGKILL"));
  expect(JSON.parse((await caller.waitForOutput(/report (.*)\n/))[1])).toEqual({
    kind: "RemoteExpert",
    missing: null,
    grid: [
      [-1, "tuple", "ffn.0"],
      [-1, "tuple", "add_sub.1"],
    ],
    unary: true,
    streamed: true,
    backward: expect.stringContaining("has no backward pass"),
  });
});
