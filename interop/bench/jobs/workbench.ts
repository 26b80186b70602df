import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import { pollenCommand } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";

/** What a program printed. */
export async function output(command: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(command, args, { maxBuffer: 2 ** 29 })).stdout;
}

export const pollen = (...args: string[]) => output(process.execPath, pollenCommand, ...args);

/** Folders and nodes that last as long as one benchmark. */
export class Workbench {
  readonly #root = mkdtempSync(join(tmpdir(), "pollen-bench-"));
  readonly #stops: (() => unknown)[] = [];
  #folders = 0;

  static async use(work: (bench: Workbench) => Promise<void>): Promise<void> {
    const bench = new Workbench();
    try {
      await work(bench);
    } finally {
      for (const stop of bench.#stops.reverse()) await stop();
      rmSync(bench.#root, { recursive: true, maxRetries: 5 });
    }
  }

  atEnd(stop: () => unknown): void {
    this.#stops.push(stop);
  }

  folder(): string {
    const folder = join(this.#root, `${this.#folders++}`);
    mkdirSync(folder);
    return folder;
  }

  async node(args: string[] = [], dataDir = this.folder()) {
    const { service, stop } = await startPollen(args, { dataDir });
    this.atEnd(stop);
    const { url, token } = JSON.parse(readFileSync(join(dataDir, "node.json"), "utf8")).dashboard;
    const client = new JobSubmissionClient(url, { token });
    return {
      dataDir,
      url: url as string,
      token: token as string,
      client,
      pid: service.process.pid,
      job: (command: string, ...words: string[]) => pollen("job", command, "--data-dir", dataDir, ...words),
      /** Runs a job that must succeed, and returns its id. */
      async run(...submission: Parameters<JobSubmissionClient["submitJob"]>): Promise<string> {
        const id = await client.submitJob(...submission);
        const { status, message } = await client.waitUntilFinished(id);
        if (status !== "SUCCEEDED") throw new Error(`${message}`);
        return id;
      },
    };
  }
}
