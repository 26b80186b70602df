import { type Command, InvalidArgumentError, Option } from "commander";

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (!(value >= min && value <= max))
      throw new InvalidArgumentError(`Expected a whole number from ${min} to ${max}.`);
    return value;
  };
}

export const port = wholeNumber(0, 65535);

/** The parser of an option that may be given several times. */
export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function dataDirOption(): Option {
  return new Option("--data-dir <dir>", "the node's data directory (default: the user's data folder)").env(
    "POLLEN_DATA_DIR",
  );
}

/** How a command finds a running node. */
export interface NodeOptions {
  readonly dataDir?: string;
  readonly url?: string;
  readonly token?: string;
}

export function withNodeOptions(command: Command): Command {
  return command
    .addOption(dataDirOption())
    .option("--url <url>", "the node's address, in place of finding it through --data-dir")
    .addOption(new Option("--token <token>", "the token to send with --url").env("POLLEN_TOKEN"));
}

export function withExample(command: Command, ...examples: string[]): Command {
  return command.addHelpText("after", `\nExample:\n${examples.map((line) => `  $ ${line}`).join("\n")}`);
}
