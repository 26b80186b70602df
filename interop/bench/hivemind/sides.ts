import { join } from "node:path";
import { Agent } from "../../tests/hivemind/agent.js";
import { startWorker } from "../../tests/swarm/commands.js";
import { keep } from "../swarm/support.js";
import type { Sweep } from "../wide/sweep.js";

export const startPollen = (): Agent => keep(startWorker(join(import.meta.dirname, "worker.ts")));
export const startHivemind = (): Agent => keep(Agent.python(join(import.meta.dirname, "worker.py")));

export async function serve(server: Agent): Promise<string> {
  return (await server.call<{ addresses: string[] }>("serve")).addresses[0];
}

export async function connected(client: Agent, server: Agent): Promise<Agent> {
  await client.call("connect", { address: await serve(server) });
  return client;
}

/** One of the jobs in `wide.py`, as the peer of a wide timing. */
export function inPython(python: Agent, name: string, job: string, options: object = {}): Sweep["beside"] {
  return {
    name,
    async prepare(size) {
      await python.call("prepare", { job, size, ...options });
      return () => python.call("once");
    },
  };
}
