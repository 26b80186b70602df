import { deepStrictEqual, ok } from "node:assert";
import { join } from "node:path";
import { type Inputs, ModelClient } from "@pollen-ml/triton-bridge";
import { type PerfAnalyzerOptions, perfAnalyzer } from "../../support/perf-analyzer.js";
import { Service } from "../../support/processes.js";
import { median } from "../report.js";

const ROUNDS = 3;
const WINDOW_MS = 400;

export const PROTOCOLS = ["http", "grpc"] as const;
type Protocol = (typeof PROTOCOLS)[number];
export type Addresses = Readonly<Record<Protocol, string>>;
export type Load = Omit<PerfAnalyzerOptions, "address">;

export function startScript(name: string, ...args: string[]): Service {
  return new Service(process.execPath, [
    "--single-threaded-gc",
    "--import",
    "tsx",
    join(import.meta.dirname, name),
    ...args,
  ]);
}

export async function startEchoServer(): Promise<Addresses & { stop(): Promise<void> }> {
  const service = startScript("echo-server.ts");
  const [, http, grpc] = await service.waitForOutput(/echoing on (\S+) and (\S+)\n/);
  return { http, grpc, stop: () => service.stop() };
}

/** Requests per second. */
export function measure(server: Addresses, load: Load): Promise<number> {
  return perfAnalyzer({ ...load, address: server[load.protocol] });
}

/** The median requests per second of each contender, over rounds in which they take turns. */
export async function race(contenders: readonly (readonly [Addresses, Load])[]): Promise<number[]> {
  const rates = contenders.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [server, load]] of contenders.entries()) {
      rates[index].push(await measure(server, { ...load, windowMs: WINDOW_MS }));
    }
  }
  return rates.map(median);
}

/** Gives each server the same unmeasured load over each protocol, so that compilers and pools settle. */
export async function warmUp(servers: readonly Addresses[], load: Omit<Load, "protocol">): Promise<void> {
  for (const server of servers) {
    for (const protocol of PROTOCOLS) await measure(server, { ...load, protocol, windowMs: 1000 });
  }
}

export async function requireSameAnswers(
  servers: readonly Addresses[],
  model: string,
  inputs: Inputs,
): Promise<void> {
  const urls = servers.flatMap((server) => PROTOCOLS.map((protocol) => `${protocol}://${server[protocol]}`));
  const [expected, ...others] = await Promise.all(
    urls.map((url) => {
      const client = new ModelClient(url, model);
      return client.inferSample(inputs).finally(() => client.close());
    }),
  );
  for (const outputs of others) {
    for (const [name, { shape, data }] of Object.entries(expected)) {
      deepStrictEqual(outputs[name].shape, shape);
      const agrees = (value: number, index: number) =>
        Math.abs(value - Number(outputs[name].data[index])) < 1e-4;
      ok((data as Float32Array).every(agrees), `the servers disagree on '${name}'`);
    }
  }
}
