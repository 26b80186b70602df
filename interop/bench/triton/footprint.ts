import { perfAnalyzer } from "../../support/perf-analyzer.js";
import { startPollen } from "../../support/pollen.js";
import { formatFigure, median } from "../report.js";
import { PROTOCOLS } from "./contenders.js";
import { EXAMPLE_MODELS, MINILM_ID, miniLmFile } from "./models.js";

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
}

/** Resident memory after the first 50,000 requests and after a million, half over each protocol. */
export async function benchMemory(): Promise<void> {
  const pollen = await startPollen([EXAMPLE_MODELS]);
  async function loadUntil(requests: number, windowMs: number): Promise<number> {
    for (;;) {
      for (const protocol of PROTOCOLS) {
        const shapes = { a: [16], b: [16] };
        await perfAnalyzer({
          address: pollen[protocol],
          protocol,
          model: "add_sub",
          concurrency: 64,
          shapes,
          windowMs,
        });
      }
      const { models, residentBytes } = await (await fetch(`http://${pollen.http}/pollen/status`)).json();
      if (models[0].requests < requests) continue;
      console.log(
        `${formatFigure(residentBytes / 1e6)} MB after ${formatFigure(models[0].requests)} requests`,
      );
      return residentBytes;
    }
  }
  console.log("");
  const early = await loadUntil(50_000, 250);
  const late = await loadUntil(1_000_000, 1500);
  console.log(`Memory grew by ${formatFigure(100 * (late / early - 1))}% (target: under 10)`);
  await pollen.stop();
}
