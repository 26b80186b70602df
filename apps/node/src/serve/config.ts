import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { Command, Option } from "commander";
import { closest, distance } from "fastest-levenshtein";
import { repeatable } from "../cli/options.js";
import type { ServeOptions } from "../commands/serve.js";

type Values = Record<string, unknown>;

/** `http-port`, `http_port` and `httpPort` are one key. */
const canonical = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

/** Flags win over the environment, and both over the file. All three pass through the options' own parsers. */
export async function resolveOptions(command: Command, models: readonly string[]): Promise<ServeOptions> {
  refuseMistypedVariables(command);
  const given = givenValues(command);
  const fromFile = given.config ? await fileValues(command, given.config as string) : {};
  const options = { models, ...command.opts(), ...fromFile, ...given, ...(models.length > 0 && { models }) };
  return options as unknown as ServeOptions;
}

/** Only near misses, because jobs, Kubernetes and users' scripts have `POLLEN_` variables of their own. */
function refuseMistypedVariables({ options }: Command): void {
  const known = options.flatMap(({ envVar }) => envVar ?? []);
  for (const name of Object.keys(process.env)) {
    if (!name.startsWith("POLLEN_") || known.includes(name)) continue;
    const meant = closest(name.toUpperCase(), known);
    const allowed = meant.length > "POLLEN_HOST".length ? 2 : 1;
    if (distance(name.toUpperCase(), meant) <= allowed)
      throw invalidArgument(`${name}: no such option; did you mean ${meant}?`);
  }
}

/** What flags and variables set. */
function givenValues(command: Command): Values {
  const values: Values = {};
  for (const option of command.options) {
    const name = option.attributeName();
    const source = command.getOptionValueSource(name);
    if (source !== "cli" && source !== "env") continue;
    values[name] = command.getOptionValue(name);
    // Such as `--host "$UNSET"`, which would listen everywhere.
    if (values[name] === "") throw invalidArgument(`${option.long}: the value is empty`);
    // commander turns a switch on whatever its variable says.
    if (source === "env" && option.isBoolean()) {
      const variable = option.envVar as string;
      values[name] = named(variable, () => parseValue(option, process.env[variable]));
    }
  }
  return values;
}

async function fileValues(command: Command, path: string): Promise<Values> {
  const besideFile = (value: string) => resolve(dirname(path), value.replace(/^~(?=$|[/\\])/, homedir));
  const values: Values = {};
  function read(key: string, value: unknown): [name: string, value: unknown] {
    if (canonical(key) === "models")
      return [
        "models",
        texts(value).map((model) => (existsSync(besideFile(model)) ? besideFile(model) : model)),
      ];
    const option = command.options.find((candidate) => canonical(candidate.name()) === canonical(key));
    if (!option || option.name() === "config") throw new Error("no such option; see 'pollen serve --help'");
    const parsed = parseValue(option, value);
    return [
      option.attributeName(),
      /<(dir|file)>/.test(option.flags) ? besideFile(parsed as string) : parsed,
    ];
  }
  for (const [key, value] of Object.entries(await readConfig(path))) {
    if (value === "" || value === null) continue;
    named(`${path}: '${key}'`, () => {
      const [name, parsed] = read(key, value);
      if (name in values) throw new Error("it is set twice");
      values[name] = parsed;
    });
  }
  return values;
}

function named<Result>(place: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw invalidArgument(`${place}: ${messageOf(error)}`);
  }
}

async function readConfig(path: string): Promise<object> {
  const { parse } = await import("yaml");
  let config: unknown;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
    // The failsafe schema keeps every value as text, as it would be on the command line.
    config =
      parse(text.replace(/\r\n?/g, "\n"), { schema: "failsafe", customTags: ["null"], logLevel: "error" }) ??
      {};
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
  if (!option.required && /^(true|yes|on|1)$/i.test(String(value))) return true;
  if (!option.required && /^(false|no|off|0)$/i.test(String(value))) return false;
  if (option.isBoolean()) throw new Error("expected true or false");
  if (option.variadic || option.parseArg === repeatable) return values;
  if (values.length !== 1) throw new Error("expected one value");
  return option.parseArg ? option.parseArg(values[0], undefined) : values[0];
}
