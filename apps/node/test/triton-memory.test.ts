import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { ModelClient, Tensor } from "@pollen-ml/triton-bridge";
import { expect, onTestFinished, test } from "vitest";
import { exampleModels, scratch, serve } from "./harness.js";

const MIB = 2 ** 20;
const SLOW = { timeout: 180_000 };

/** The most that the node has had resident so far. */
function peakBytes({ child }) {
  return 1024 * Number(readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1]);
}

/** A node whose model `stuck` never answers. */
function serveStuck() {
  const root = scratch();
  const specs = (name) => JSON.stringify([{ name, dtype: "UINT8", shape: [-1] }]);
  mkdirSync(join(root, "stuck/1"), { recursive: true });
  writeFileSync(
    join(root, "stuck/1/model.js"),
    `export default { inputs: ${specs("x")}, outputs: ${specs("y")}, inferFunc: () => new Promise(() => {}) };`,
  );
  return serve([root]);
}

test(
  "overload is refused with memory flat, and a model that never answers does not outlast SIGTERM",
  SLOW,
  async () => {
    const node = await serveStuck();
    const inputs = { x: new Tensor("UINT8", [1, 8 * MIB], new Uint8Array(8 * MIB)) };
    const clients = [node.http, node.grpc].map((url) => new ModelClient(url, "stuck"));
    const close = () => Promise.all(clients.map((client) => client.close()));
    onTestFinished(close);
    const caller = new AbortController();
    const call = (client) =>
      client.infer(inputs, { signal: caller.signal, timeoutMs: 150_000 }).catch(({ code }) => code);
    async function queued() {
      const metrics = await (await fetch(node.metrics)).text();
      return Number(metrics.match(/^nv_inference_pending_request_count\S* (\d+)/m)[1]);
    }
    // One batch starts and stays, and 32 requests fill the queue.
    while ((await queued()) < 32) await Promise.race([call(clients[0]), sleep(50)]);

    async function flood(rounds) {
      for (let round = 0; round < rounds; round++)
        expect(await Promise.all(clients.map(call))).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
      return peakBytes(node);
    }
    const before = await flood(20);
    // Keeping the refused requests would take 960 MiB.
    expect((await flood(60)) - before).toBeLessThan(400 * MIB);

    caller.abort();
    await close();
    node.child.kill("SIGTERM");
    expect(await node.ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("'stuck' did not stop"),
    });
  },
);

test("small bodies that decompress to large ones do not all grow at once", SLOW, async () => {
  const node = await serve([exampleModels, "--max-request-bytes", String(16 * MIB)]);
  const before = peakBytes(node);
  const init = {
    method: "POST",
    body: gzipSync(Buffer.alloc(17 * MIB)),
    headers: { "content-encoding": "gzip" },
  };
  const post = async () => (await (await fetch(`${node.http}/v2/models/add_sub/infer`, init)).json()).error;
  expect(await Promise.all(Array.from({ length: 96 }, post))).toEqual(
    Array(96).fill(expect.stringContaining("decompresses to over the limit")),
  );
  // All at once they would take 1,536 MiB.
  expect(peakBytes(node) - before).toBeLessThan(700 * MIB);
});
