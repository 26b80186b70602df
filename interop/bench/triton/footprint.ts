import { execFileSync } from "node:child_process";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { pollenCommand } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";
import { formatFigure, median } from "../report.js";
import { PROTOCOLS } from "./contenders.js";
import { EXAMPLE_MODELS, MINILM_ID, miniLmFile } from "./models.js";

function launchMs(args: string[]): number {
  const times = Array.from({ length: 11 }, () => {
    const start = performance.now();
    execFileSync(process.execPath, args);
    return performance.now() - start;
  });
  return median(times);
}

export async function benchStartUp(): Promise<void> {
  await miniLmFile();
  const seconds: number[] = [];
  for (let run = 0; run < 5; run++) {
    const start = performance.now();
    const pollen = await startPollen([MINILM_ID, EXAMPLE_MODELS]);
    seconds.push((performance.now() - start) / 1000);
    await pollen.stop();
  }
  console.log(`\nReady with MiniLM cached after ${formatFigure(median(seconds))} s (target: under 1.5)`);

  const [empty, help] = [
    ["-e", "0"],
    [pollenCommand, "--help"],
  ].map(launchMs);
  console.log(
    `pollen --help takes ${formatFigure(help - empty)} ms more than empty Node (target: under 100)`,
  );
}

/** Resident memory after the first 50,000 requests and after a million, half over each protocol. */
export async function benchMemory(): Promise<void> {
  const pollen = await startPollen([EXAMPLE_MODELS]);
  const clients = PROTOCOLS.map(
    (protocol) => new ModelClient(`${protocol}://${pollen[protocol]}`, "add_sub", { reuseStreams: false }),
  );
  const a = new Float32Array(16);
  let sent = 0;
  async function residentAfter(requests: number): Promise<number> {
    const call = async () => {
      while (sent < requests) await clients[sent++ % clients.length].inferSample({ a, b: a });
    };
    await Promise.all(Array.from({ length: 64 }, call));
    const { residentBytes } = await (await fetch(`http://${pollen.http}/pollen/status`)).json();
    console.log(`${formatFigure(residentBytes / 1e6)} MB after ${formatFigure(requests)} requests`);
    return residentBytes;
  }
  console.log("");
  const early = await residentAfter(50_000);
  for (const requests of [250_000, 500_000, 750_000]) await residentAfter(requests);
  const late = await residentAfter(1_000_000);
  console.log(`Memory grew by ${formatFigure(100 * (late / early - 1))}% (target: under 10)`);
  await Promise.all(clients.map((client) => client.close()));
  await pollen.stop();
}
