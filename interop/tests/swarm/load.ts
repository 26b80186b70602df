// Callers at one node's HTTP port, from inside its namespace.
import { setTimeout as sleep } from "node:timers/promises";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { answerCommands } from "./commands.js";

const CALLERS = 6;
const faults: string[] = [];
let answered = 0;
let node: string;

async function call(client: ModelClient, first: number): Promise<void> {
  for (let value = first; faults.length === 0; value += CALLERS) {
    try {
      const { add, sub } = await client.inferSample({ a: [value], b: [1] });
      if (add.data[0] === value + 1 && sub.data[0] === value - 1) answered++;
      else faults.push(`${value} + 1 gave ${add.data}`);
    } catch (error) {
      faults.push(String(error));
    }
    // Leaves the five nodes some of the machine.
    await sleep(10);
  }
}

answerCommands({
  start({ http }: { http: string }) {
    node = http;
    const client = new ModelClient(http, "add_sub");
    for (let caller = 0; caller < CALLERS; caller++) void call(client, caller);
  },
  async report() {
    const { swarm } = await (await fetch(`http://${node}/pollen/status`)).json();
    return { answered, faults, replicas: swarm.models[0]?.replicas ?? [] };
  },
});
