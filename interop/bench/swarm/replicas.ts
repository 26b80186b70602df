import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../../tests/hivemind/agent.js";
import { percentile } from "../report.js";
import { atLeast, atMost, SECONDS, table, worker } from "./support.js";
import type { Load, LoadResult } from "./worker.js";

export const SERVICE_MS = 20;
const REPLICAS = 8;
const CALLERS = 32;

export async function measure(client: Agent, load: Load): Promise<LoadResult> {
  const result = await client.call<LoadResult>("load", load);
  assert.equal(result.failures, 0);
  return result;
}

export async function replicas(): Promise<void> {
  const [client, first, ...others] = Array.from({ length: REPLICAS + 1 }, worker);
  const address = await first.call<string>("serve", { ms: SERVICE_MS });
  await client.call("connect", { address });
  await client.call("choose", { name: "wait", expected: 1 });
  await Promise.all(others.map((other) => other.call("pace", { ms: SERVICE_MS })));
  const one = (await measure(client, { seconds: SECONDS, callers: CALLERS })).rate;
  for (const other of others) await other.call("serve", { address, ms: SERVICE_MS });
  await client.call("choose", { name: "wait", expected: 1, replicas: REPLICAS });
  await measure(client, { seconds: SECONDS, callers: CALLERS });
  const all = (await measure(client, { seconds: 3 * SECONDS, callers: CALLERS })).rate;
  const row = table(
    `Replicas that wait ${SERVICE_MS} ms`,
    "case",
    "unit",
    "before",
    "after",
    "change",
    "target",
  );
  row("from 1 replica to 8", "calls/s", one, all, all / one, atLeast(all / one, 7));

  // The slow one's first late answers count too: the caller is not told of the change.
  const steady = { seconds: 6 * SECONDS, arrivals: 0.6 * all };
  const p99 = async () => percentile((await measure(client, steady)).latencies, 99);
  const even = await p99();
  await first.call("pace", { ms: 10 * SERVICE_MS });
  const uneven = await p99();
  row(
    "one turns 10 times slower, at 60% load",
    "p99, ms",
    even,
    uneven,
    uneven / even,
    atMost(uneven / even, 1.5),
  );
  await first.call("pace", { ms: SERVICE_MS });

  async function slowest(seconds: number, victim?: Agent, signal?: NodeJS.Signals): Promise<number> {
    const running = measure(client, { seconds, callers: 16 });
    await sleep(500);
    if (signal) victim?.signal(signal);
    return Math.max(...(await running).latencies);
  }
  const usual = await slowest(1);
  for (const [name, victim, signal, seconds, target] of [
    ["one is killed", others[0], "SIGKILL", 1.5, 500],
    ["one freezes", others[1], "SIGSTOP", 4, 3000],
  ] as const) {
    const worst = await slowest(seconds, victim, signal);
    row(name, "slowest call, ms", usual, worst, worst - usual, atMost(worst - usual, target));
  }
}
