import { checkLimit, invalidArgument, type Limit, messageOf } from "@pollen-ml/core";
import textformat from "protobufjs/ext/textformat.js";
import type { ModelConfigInit } from "./model-config.js";
import { configType, normalise, type ParsedConfig, withStatedBatchSize } from "./normalise.js";

const MAX_CONFIG_BYTES: Limit = { name: "MAX_CONFIG_BYTES", max: 4 * 2 ** 20, unit: "bytes" };
const QUOTED_CHARACTERS = 80;

/** Parses a `config.pbtxt`. Errors start with `source`. */
export function parseConfigText(file: string | Uint8Array, source = "config.pbtxt"): ParsedConfig {
  checkLimit(source, file.length, MAX_CONFIG_BYTES);
  const lines = decodeText(file, source)
    .replace(/^\uFEFF/, "")
    .split(/\r\n?|\n/);
  try {
    const message = textformat.fromText(configType, lines.join("\n"));
    return withStatedBatchSize(normalise(message), Object.hasOwn(message, "max_batch_size"));
  } catch (cause) {
    const [, problem, stated] = messageOf(cause).match(/^(.*?)(?: \(line (\d+)\))?$/s) as string[];
    const line = stated ? Number(stated) : findLine(lines, problem);
    const text = lines[line - 1].trim().slice(0, QUOTED_CHARACTERS);
    const place = text ? `in: ${text}` : "at the end of the file";
    throw invalidArgument(`${source}, line ${line}: ${problem.replace(".inference.", "")}, ${place}`, {
      cause,
    });
  }
}

export function formatConfigText(config: ModelConfigInit): string {
  const text = textformat.toText(configType, configType.fromObject(config));
  // Written out, so that a server which completes configs does not turn batching on.
  return config.max_batch_size === 0 && !/^max_batch_size:/m.test(text)
    ? `${text}\nmax_batch_size: 0\n`
    : `${text}\n`;
}

export function decodeText(file: string | Uint8Array, source: string): string {
  try {
    return typeof file === "string" ? file : new TextDecoder("utf-8", { fatal: true }).decode(file);
  } catch (cause) {
    throw invalidArgument(`${source} is not UTF-8 text; save it as UTF-8`, { cause });
  }
}

/** The parser gives no line for a bad value. It is the last of the fewest lines that fail in the same way. */
function findLine(lines: readonly string[], problem: string): number {
  let [low, high] = [1, lines.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (problemIn(lines.slice(0, middle)) === problem) high = middle;
    else low = middle + 1;
  }
  return low;
}

function problemIn(lines: readonly string[]): string | undefined {
  try {
    textformat.fromText(configType, lines.join("\n"));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
