import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ignoreMissing } from "../store/folders.js";

// A log is a row of files, each named after the offset of its first byte: log.0, log.33554432, ...
// Offsets therefore stay valid when the oldest file is deleted.

export type LogName = "log" | "stdout" | "stderr";

export interface LogLimits {
  readonly segmentBytes: number;
  readonly segments: number;
}

const DEFAULT_MAX_LOG_BYTES = 256 * 2 ** 20;
const SEGMENTS = 16;

export function logLimits(maxBytes = DEFAULT_MAX_LOG_BYTES): LogLimits {
  return { segmentBytes: Math.max(1, Math.floor(maxBytes / SEGMENTS)), segments: SEGMENTS };
}

export function segmentPath(folder: string, name: LogName, offset: number): string {
  return join(folder, `${name}.${offset}`);
}

/** In ascending order. */
export function segmentOffsets(folder: string, name: LogName): number[] {
  try {
    return readdirSync(folder)
      .filter((file) => file.startsWith(`${name}.`))
      .map((file) => Number(file.slice(name.length + 1)))
      .filter(Number.isInteger)
      .sort((a, b) => a - b);
  } catch (error) {
    return ignoreMissing(error) ?? [];
  }
}
