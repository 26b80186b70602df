import { text } from "node:stream/consumers";
import { expect, it } from "vitest";
import { findLocalCluster } from "../src/executors/ray/find-cluster.js";
import { eventually, gate, openManager, openServer, scratch, TOKEN, withoutBanner } from "./harness.js";

// A second Pollen server stands in for the cluster here. The interop suite runs against a real Ray.

async function forwardingTo(options = {}) {
  const cluster = await openServer({ local: { cpus: 64 } });
  const ray = { address: cluster.url, token: TOKEN };
  return { cluster, ray, node: await openServer({ ray, ...options }) };
}

it("runs a job on the cluster with its upload, reservations, retries and masked log", async () => {
  const { cluster, node } = await forwardingTo();
  const id = await node.client.submitJob({
    entrypoint: "cat a.txt; echo $POLLEN_JOB_ATTEMPT $PLAIN; exit 9",
    runtimeEnv: { working_dir: scratch({ "a.txt": "uploaded " }), env_vars: { PLAIN: "hidden" } },
    entrypointNumCpus: 50,
    maxRetries: 1,
    retryDelaySeconds: 0,
    secrets: ["PLAIN"],
  });
  expect(withoutBanner(await text(node.client.tailJobLogs(id)))).toMatch(/^(uploaded \d \*{6}\n){2}$/);
  expect(node.manager.get(id)).toMatchObject({ status: "FAILED", driver_exit_code: 9 });
  expect(cluster.manager.list().map(({ pollen }) => pollen.reserves)).toEqual([{ CPU: 50 }, { CPU: 50 }]);
});

it("picks a job up after a restart without repeating it or its log, and stops it", async () => {
  const { cluster, node, ray } = await forwardingTo();
  const { wait, open } = gate();
  await node.submit("a", `echo one; ${wait}; echo two; sleep 600`);
  await node.printed("a", /one/);
  await node.manager.close();
  open();
  const { manager, printed } = openManager({ dataDirectory: node.dataDirectory, ray });
  await printed("a", /^one\ntwo\n$/);
  manager.stop("a");
  expect((await manager.waitUntilFinished("a")).status).toBe("STOPPED");
  expect(cluster.manager.list()).toMatchObject([{ status: "STOPPED" }]);
});

it("waits out a cluster that is briefly away", async () => {
  const { cluster, node } = await forwardingTo();
  const { wait, open } = gate();
  await node.submit("a", `echo one; ${wait}; echo two`);
  await node.printed("a", /one/);
  await cluster.app.close();
  await cluster.manager.close();
  await eventually(() => expect(node.manager.get("a").message).toMatch(/out of reach/));
  open();
  await openServer({ dataDirectory: cluster.dataDirectory, port: Number(new URL(cluster.url).port) });
  expect((await node.manager.waitUntilFinished("a")).status).toBe("SUCCEEDED");
  expect(withoutBanner(await node.logOf("a"))).toBe("one\ntwo\n");
});

it("fails a job with the cause when the cluster refuses the token or is not there", async () => {
  const { url, app } = await openServer();
  const { run } = openManager({ ray: { address: url, token: "wrong" } });
  expect((await run("true")).message).toMatch(/could not be sent to Ray: the token is wrong/);
  await app.close();
  expect((await run("true")).message).toMatch(/could not be sent to Ray: no jobs server answers/);
  expect(() => openManager({ ray: { address: "ray://head:10001" } })).toThrow(
    /not the address of a dashboard/,
  );
});

it("never uploads a path of this machine for a caller", async () => {
  const { node } = await forwardingTo();
  const job = await node.run("true", { runtime_env: { working_dir: scratch({ a: "" }) } });
  expect(job.message).toMatch(/must be an uploaded package/);
});

it("says so when no cluster is on this machine", async () => {
  await expect(findLocalCluster({ RAY_TMPDIR: scratch() })).rejects.toThrow(/no Ray cluster/);
});
