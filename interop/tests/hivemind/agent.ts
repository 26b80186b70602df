import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";

/** A process that runs named commands, in the line format of `agent.py`. */
export class Agent extends Service {
  readonly #replies = new Map<number, (reply: { result?: unknown; error?: string }) => void>();
  #lastId = 0;

  constructor(command: string, args: string[], env: NodeJS.ProcessEnv = {}) {
    super(command, args, { env: { ...process.env, ...env } });
    createInterface(this.process.stdout as Readable).on("line", (line) => {
      if (!line.startsWith("@")) return;
      const reply = JSON.parse(line.slice(1));
      this.#replies.get(reply.id)?.(reply);
      this.#replies.delete(reply.id);
    });
    void once(this.process, "exit").then(() => {
      for (const reply of this.#replies.values()) reply({ error: this.#exited().message });
    });
  }

  static python(script: string, env: NodeJS.ProcessEnv = {}): Agent {
    return new Agent(python("hivemind"), ["-B", script], { PYTHONPATH: import.meta.dirname, ...env });
  }

  #exited(): Error {
    return new Error(`the agent exited:\n${this.output.slice(-4000)}`);
  }

  call<T>(command: string, args: object = {}): Promise<T> {
    if (!this.running) return Promise.reject(this.#exited());
    const id = ++this.#lastId;
    this.process.stdin?.write(`${JSON.stringify({ id, command, arguments: args })}\n`);
    return new Promise((resolve, reject) => {
      this.#replies.set(id, ({ result, error }) => (error ? reject(new Error(error)) : resolve(result as T)));
    });
  }
}
