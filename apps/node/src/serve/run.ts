import { once } from "node:events";
import { messageOf } from "@pollen-ml/core";
import { letHeapGrow } from "@pollen-ml/model-runtime";
import { type Logger, pino } from "pino";
import type { ServeOptions } from "../commands/serve.js";
import { banner } from "./banner.js";
import { startNode } from "./node.js";

/** Runs a node until SIGINT or SIGTERM, then drains it. */
export async function serve(options: ServeOptions): Promise<void> {
  const log = createLog(options.logLevel);
  // grpc-js would print the failures that it also reports to us.
  process.env.GRPC_VERBOSITY ??= "NONE";
  letHeapGrow();
  const stopping = new AbortController();
  const stops: (() => unknown)[] = [];
  const { signal } = stopping;
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stopping.abort());
  // A log whose reader has gone is no reason to stop, and there is nowhere left to report it.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  // Left alone, this would end the workers mid-run, which aborts the process and every request in it.
  process.on("uncaughtException", (error) => {
    log.fatal(error.stack ?? messageOf(error));
    process.exitCode = 1;
    stopping.abort();
  });

  try {
    console.log(banner(await startNode(options, log, { signal, onStop: (stop) => stops.unshift(stop) })));
    if (!signal.aborted) await once(signal, "abort");
    log.info("stopping once the requests in flight have ended");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    stopping.abort();
    for (const stop of stops)
      await Promise.resolve()
        .then(stop)
        .catch((error) => log.error(messageOf(error)));
  }
}

/** Plain lines for a person at a terminal, JSON lines for a collector. Both go to stderr. */
function createLog(level: string): Logger {
  const plain = {
    write(line: string) {
      const { level, msg } = JSON.parse(line);
      console.error(level === "info" ? msg : `${level}: ${msg}`);
    },
  };
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, formatters }, process.stderr.isTTY ? plain : process.stderr);
}
