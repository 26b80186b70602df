import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { Command, Option } from "commander";
import { repeatable } from "../cli/options.js";
import type { ServeOptions } from "../commands/serve.js";

/** `http-port`, `http_port` and `httpPort` are one key. */
const canonical = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

/** Flags win over the environment, and both over the file. All three pass through the options' own parsers. */
export async function resolveOptions(command: Command, models: readonly string[]): Promise<ServeOptions> {
  const options: Record<string, unknown> = { ...command.opts(), models };
  const path: string | undefined = command.opts().config;
  if (path === undefined) return options as unknown as ServeOptions;

  const besideFile = (value: string): string => resolve(dirname(path), value);
  for (const [key, value] of Object.entries(await readConfig(path))) {
    if (value === "") continue;
    try {
      if (canonical(key) === "models") {
        const listed = texts(value).map((model) =>
          existsSync(besideFile(model)) ? besideFile(model) : model,
        );
        if (models.length === 0) options.models = listed;
        continue;
      }
      const option = command.options.find((candidate) => canonical(candidate.name()) === canonical(key));
      if (!option || option.name() === "config") throw new Error("no such option; see 'pollen serve --help'");
      const parsed = parseValue(option, value);
      const isPath = /<(dir|file)>/.test(option.flags);
      if ((command.getOptionValueSource(option.attributeName()) ?? "default") === "default") {
        options[option.attributeName()] = isPath ? besideFile(parsed as string) : parsed;
      }
    } catch (error) {
      throw invalidArgument(`${path}: '${key}': ${messageOf(error)}`);
    }
  }
  return options as unknown as ServeOptions;
}

async function readConfig(path: string): Promise<object> {
  const { parse } = await import("yaml");
  let config: unknown;
  try {
    // The failsafe schema keeps every value as text, as it would be on the command line.
    config = parse(await readFile(path, "utf8"), { schema: "failsafe" }) ?? {};
  } catch (error) {
    throw invalidArgument(`${path}: ${messageOf(error).split(":\n")[0]}`);
  }
  if (typeof config === "object" && !Array.isArray(config)) return config as object;
  throw invalidArgument(`${path}: expected UTF-8 lines such as 'http-port: 8000'`);
}

function texts(value: unknown): string[] {
  const list = [value].flat();
  if (list.every((item) => typeof item === "string")) return list;
  throw new Error("expected a value or a list of values");
}

function parseValue(option: Option, value: unknown): unknown {
  const values = texts(value);
  const flag = /^(true|false)$/i.test(String(value)) ? String(value).toLowerCase() === "true" : undefined;
  if (!option.required && flag !== undefined) return flag;
  if (option.isBoolean()) throw new Error("expected true or false");
  if (option.variadic || option.parseArg === repeatable) return values;
  if (values.length !== 1) throw new Error("expected one value");
  return option.parseArg ? option.parseArg(values[0], undefined) : values[0];
}
