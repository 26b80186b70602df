import { createInterface } from "node:readline";
import { Agent } from "../hivemind/agent.js";

/** Starts a script that calls `answerCommands`, perhaps behind a prefix such as a namespace's. */
export function startWorker(script: string, prefix: readonly string[] = []): Agent {
  const [command, ...args] = [...prefix, process.execPath, "--import", "tsx", script];
  return new Agent(command, args);
}

/** The other end of an `Agent`. */
export function answerCommands(commands: Record<string, (args: never) => unknown>): void {
  createInterface(process.stdin)
    .on("line", async (line) => {
      const { id, command, arguments: args } = JSON.parse(line);
      console.log(`@${JSON.stringify({ id, result: await commands[command](args as never) })}`);
    })
    .on("close", () => process.exit());
}
