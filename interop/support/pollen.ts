import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pollenCommand } from "./paths.js";
import { Service } from "./processes.js";

const PORT_VARIABLES = ["HTTP", "GRPC", "METRICS", "DASHBOARD", "P2P"].map((name) => `POLLEN_${name}_PORT`);

export interface RunningPollen {
  readonly service: Service;
  readonly dataDir: string;
  /** Each as `host:port`. */
  readonly http: string;
  readonly grpc: string;
  readonly metrics: string;
  stop(): Promise<void>;
}

/** Runs `pollen serve` on free ports, in a data directory of its own unless one is given. */
export async function startPollen(
  args: readonly string[],
  options: {
    readonly dataDir?: string;
    readonly env?: NodeJS.ProcessEnv;
    readonly command?: string;
    /** What runs the command, such as a namespace's `prefix`. */
    readonly prefix?: readonly string[];
  } = {},
): Promise<RunningPollen> {
  const dataDir = options.dataDir ?? mkdtempSync(join(tmpdir(), "pollen-"));
  const env = {
    ...process.env,
    ...Object.fromEntries(PORT_VARIABLES.map((name) => [name, "0"])),
    ...options.env,
  };
  const [command, ...words] = [...(options.prefix ?? []), options.command ?? pollenCommand];
  const service = new Service(command, [...words, "serve", ...args, "--data-dir", dataDir], { env });
  async function stop(): Promise<void> {
    await service.stop();
    if (!options.dataDir) rmSync(dataDir, { recursive: true, force: true });
  }
  await service.waitForOutput(/Pollen is ready/, 600_000).catch(async (error) => {
    await stop();
    throw error;
  });
  const record = JSON.parse(readFileSync(join(dataDir, "node.json"), "utf8"));
  const [http, grpc, metrics] = [record.http, record.grpc, record.metrics].map((url) => new URL(url).host);
  return { service, dataDir, http, grpc, metrics, stop };
}
