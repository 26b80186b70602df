import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { pollenCommand } from "../../support/paths.js";
import { type RunningPollen, startPollen } from "../../support/pollen.js";
import type { Service } from "../../support/processes.js";
import type { Agent } from "../../tests/hivemind/agent.js";
import { startWorker } from "../../tests/swarm/commands.js";
import { formatFigure } from "../report.js";

export const SECONDS = Number(process.env.BENCH_SECONDS ?? 1);

const stops: (() => unknown)[] = [];

/** Ends what a case has started. */
export async function stopAll(): Promise<void> {
  for (const stop of stops.splice(0).reverse()) await stop();
}

export function onStop(stop: () => unknown): void {
  stops.push(stop);
}

export function keep<S extends Service>(service: S): S {
  stops.push(() => service.stop("SIGKILL"));
  return service;
}

export const worker = (): Agent => keep(startWorker(join(import.meta.dirname, "worker.ts")));

export async function node(...args: string[]): Promise<RunningPollen> {
  const running = await startPollen(args);
  stops.push(() => running.service.stop("SIGKILL").then(running.stop));
  return running;
}

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "pollen-bench-"));
  stops.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** What a `pollen` command prints about a running node. */
export async function ask({ dataDir }: RunningPollen, ...args: string[]): Promise<string> {
  return (
    await promisify(execFile)(pollenCommand, [...args, "--data-dir", dataDir], { maxBuffer: 2 ** 26 })
  ).stdout.trim();
}

export async function addressOf({ service }: RunningPollen): Promise<string> {
  return (await service.waitForOutput(/swarm +(\/\S+)\n/))[1];
}

/** Starts a Markdown table and returns the function that prints a row. */
export function table(title: string, ...columns: string[]): (...cells: (string | number)[]) => void {
  const print = (...cells: (string | number)[]) =>
    console.log(
      `| ${cells.map((cell) => (typeof cell === "number" ? formatFigure(cell) : cell)).join(" | ")} |`,
    );
  console.log(`\n### ${title}\n`);
  print(...columns);
  print(...columns.map(() => "-"));
  return print;
}

export const atLeast = (value: number, target: number) =>
  `at least ${target}${value >= target ? "" : ", missed"}`;
export const atMost = (value: number, target: number) =>
  `at most ${target}${value <= target ? "" : ", missed"}`;
