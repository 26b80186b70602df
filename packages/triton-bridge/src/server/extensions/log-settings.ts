import { invalidArgument, PollenError } from "@pollen-ml/core";
import { describe } from "../../protocol/parameters.js";

type LogLevel = "debug" | "info" | "warn" | "error" | "silent";

/** A logger whose level callers may change, such as pino's. */
export interface LeveledLog {
  level: string;
}

const LEVELS = ["debug", "info", "warn", "error", "silent"];
const FORMATS = ["default", "ISO8601"];

/** Triton's log settings. The most talkative one that is on sets the logger's level. */
export class LogSettings {
  readonly #log: LeveledLog;
  #values: Record<string, boolean | number | string>;

  constructor(log: LeveledLog = { level: "info" }) {
    this.#log = log;
    const shows = (level: LogLevel) => LEVELS.indexOf(log.level) <= LEVELS.indexOf(level);
    this.#values = {
      log_file: "",
      log_info: shows("info"),
      log_warning: shows("warn"),
      log_error: shows("error"),
      log_verbose_level: Number(shows("debug")),
      log_format: "default",
    };
  }

  /** Applies all of `changes` or none, and returns the settings. */
  update(changes: Readonly<Record<string, unknown>> = {}): Record<string, boolean | number | string> {
    const next = { ...this.#values };
    for (const [key, value] of Object.entries(changes)) {
      if (!Object.hasOwn(next, key) || value === undefined) continue;
      if (key === "log_file") throw new PollenError("UNSUPPORTED", "log_file cannot be changed by a caller");
      const isValid =
        typeof value === typeof next[key] &&
        (typeof value !== "number" || (Number.isInteger(value) && value >= 0)) &&
        (typeof value !== "string" || FORMATS.includes(value));
      if (!isValid)
        throw invalidArgument(
          `${key}: expected a value such as ${describe(next[key])}, got ${describe(value)}`,
        );
      next[key] = value as boolean | number | string;
    }
    this.#values = next;
    this.#log.level =
      LEVELS[
        [next.log_verbose_level, next.log_info, next.log_warning, next.log_error, true].findIndex(Boolean)
      ];
    return next;
  }
}
