import { Command } from "commander";
import { type NodeOptions, wholeNumber, withExample, withNodeOptions } from "../cli/options.js";
import { decimal } from "../job/flags.js";

export interface ChatOptions extends NodeOptions {
  readonly model?: string;
  readonly system?: string;
  readonly temperature?: number;
  readonly maxTokens?: number;
  readonly seed?: number;
  readonly json?: boolean;
}

export function chatCommand(): Command {
  const command = new Command("chat")
    .description("talk to a language model on a running node")
    .argument("[message...]", "one message to answer, or - for standard input (default: a conversation)")
    .option("--model <name>", "the model (default: the only one)")
    .option("--system <text>", "instructions that come before the conversation")
    .option(
      "--temperature <number>",
      "0 always takes the likeliest token (default: the model's, or 1)",
      decimal,
    )
    .option("--max-tokens <count>", "the longest answer (default: what the context holds)", wholeNumber(1))
    .option("--seed <number>", "the same seed gives the same answer", wholeNumber(0))
    .option("--json", "print each answer as a line of JSON, with its usage")
    .action(async (words: string[], options: ChatOptions) =>
      (await import("../chat/run.js")).chat(words, options),
    );
  return withExample(
    withNodeOptions(command),
    "pollen chat",
    'pollen chat "What is a swarm?"',
    "pollen chat --system Summarise. < notes.txt",
  );
}
