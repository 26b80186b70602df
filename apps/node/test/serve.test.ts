import { exec } from "node:child_process";
import { once } from "node:events";
import { cpSync, statSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

const addSubFile = join(exampleModels, "add_sub/1/model.onnx");
const pasteRequest = async (node) =>
  JSON.parse((await promisify(exec)(node.output.stdout.match(/curl .*/)[0])).stdout).outputs[0].data;
const status = async (node) =>
  JSON.parse((await pollen(["status", "--json", "--data-dir", node.dataDir])).stdout);

async function listeningPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  return { server, port: server.address().port };
}

test("the printed request works, and status counts it", async () => {
  const node = await serve([exampleModels]);
  expect(await pasteRequest(node)).toEqual([2, 4, 6]);
  expect((await status(node)).models).toMatchObject([{ name: "add_sub", state: "READY", requests: 1 }]);
  expect((await pollen(["status", "--url", node.http])).stdout).toMatch(/add_sub +1 +READY +1 /);
});

test("a file is served under its stem, and a folder under its name", async () => {
  const folder = scratch();
  cpSync(addSubFile, join(folder, "it's.onnx"));
  cpSync(addSubFile, join(folder, "exported/onnx/model.onnx"));
  const node = await serve([
    join(folder, "it's.onnx"),
    join(folder, "exported"),
    join(exampleModels, "add_sub"),
  ]);
  expect((await status(node)).models.map(({ name }) => name)).toEqual(["add_sub", "exported", "it's"]);
  expect(await pasteRequest(node)).toEqual([2, 4, 6]);
});

test("with the hub out of reach, the node says so and serves the rest", async () => {
  const { server, port } = await listeningPort();
  server.close();
  const env = { HF_ENDPOINT: `http://127.0.0.1:${port}`, HF_HUB_CACHE: scratch() };
  const node = await serve(["someone/model", exampleModels], { env });
  await vi.waitFor(() =>
    expect(node.output.stderr).toMatch(/cannot serve 'model': the hub at .* is out of reach/),
  );
  expect((await fetch(`${node.http}/v2/health/ready`)).status).toBe(200);
  expect(await pasteRequest(node)).toEqual([2, 4, 6]);
});

test("SIGTERM lets a request in flight finish", async () => {
  const node = await serve([exampleModels]);
  const input = (name) => ({ name, datatype: "FP32", shape: [1, 1], data: [2] });
  const call = request(`${node.http}/v2/models/add_sub/infer`, {
    method: "POST",
    headers: { expect: "100-continue" },
  });
  await once(call, "continue");
  node.child.kill("SIGTERM");
  await vi.waitFor(() => expect(node.output.stderr).toContain("stopping"), { timeout: 30_000 });
  const [response] = await once(call.end(JSON.stringify({ inputs: [input("a"), input("b")] })), "response");
  expect((await json(response)).outputs[0].data).toEqual([4]);
  expect((await node.ended).code).toBe(0);
  expect((await pollen(["status", "--data-dir", node.dataDir])).stderr).toMatch(/^error: no node is running/);
});

test("beyond loopback, inference needs a stored token that is never printed", async () => {
  const node = await serve([exampleModels, "--host", "0.0.0.0"]);
  for (const url of [`${node.http}/v2/models/add_sub`, `${node.http}/pollen/status`, node.metrics]) {
    expect((await fetch(url)).status).toBe(401);
  }
  expect(await pasteRequest(node)).toEqual([2, 4, 6]);
  expect((await status(node)).models).toHaveLength(1);
  expect(node.output.stdout + node.output.stderr).not.toContain(node.token);
  for (const name of ["inference-token", "node.json"])
    expect(statSync(join(node.dataDir, name)).mode & 0o777).toBe(0o600);
});

test("explicit control loads only what is named", async () => {
  const repository = scratch();
  for (const name of ["one", "two"]) cpSync(addSubFile, join(repository, name, "1/model.onnx"));
  const node = await serve([repository, "--model-control-mode", "explicit", "--load-model", "two"]);
  expect((await status(node)).models.map(({ state }) => state)).toEqual([undefined, "READY"]);
});

test("a node whose log nobody reads any more still stops cleanly", async () => {
  const node = await serve([exampleModels]);
  node.child.stderr.destroy();
  node.child.kill("SIGTERM");
  expect((await node.ended).code).toBe(0);
});
