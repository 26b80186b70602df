import { Command, Option } from "commander";
import { repeatable, wholeNumber, withExample } from "../cli/options.js";

const KINDS = ["byte-bpe", "char-bpe", "sentencepiece-bpe", "wordpiece", "unigram", "wordlevel"] as const;

export interface ReadOptions {
  readonly encoding: string;
  readonly text?: string[];
  readonly whole?: boolean;
}

export interface UseOptions extends ReadOptions {
  readonly pattern?: string;
  readonly specialTokens?: boolean;
  readonly json?: boolean;
}

export interface EncodeOptions extends UseOptions {
  readonly maxLength?: number;
}

export interface TrainOptions extends ReadOptions {
  readonly output: string;
  readonly force?: boolean;
  readonly kind: (typeof KINDS)[number];
  readonly like?: string;
  readonly cased?: boolean;
  readonly vocabSize?: number;
  readonly minFrequency?: number;
  readonly specialToken?: string[];
  readonly json?: boolean;
}

const encodingOption = () =>
  new Option("--encoding <name>", "the input's encoding, such as utf-16le or windows-1252").default("utf-8");

/** A command that runs a tokenizer over lines. */
function using(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .argument("<tokenizer>", "a hub id, a model folder, a tokenizer.json or a tiktoken rank file")
    .argument("[files...]", "the files to read; none, or -, is standard input")
    .option("--text <text>", "read this in place of files; repeatable", repeatable)
    .option("--pattern <name>", "for a rank file: r50k, cl100k, o200k, qwen or a regular expression")
    .addOption(encodingOption());
}

function overTexts(name: string, description: string): Command {
  return using(name, description)
    .option("--whole", "take each file as one text, with its line ends")
    .option("--no-special-tokens", "do not add tokens such as [CLS] to each text");
}

function encodeCommand(): Command {
  const command = overTexts("encode", "print the ids of each line of text")
    .option("--max-length <count>", "cut each text to this many tokens", wholeNumber(1))
    .option("--json", "print ids, tokens and offsets as JSON Lines")
    .action(async (tokenizer: string, files: string[], options: EncodeOptions) => {
      const { runEncode } = await import("../tokenizer/encode.js");
      await runEncode(tokenizer, files, options);
    });
  return withExample(command, "pollen tokenizer encode openai-community/gpt2 --text 'Hello, world' --json");
}

function decodeCommand(): Command {
  const command = using("decode", "print the text of each line of ids")
    .option("--whole", "add no line end to each text, which undoes encode --whole")
    .option("--special-tokens", "keep tokens such as [CLS]")
    .option("--json", "print the texts as JSON Lines")
    .action(async (tokenizer: string, files: string[], options: UseOptions) => {
      const { runDecode } = await import("../tokenizer/decode.js");
      await runDecode(tokenizer, files, options);
    });
  return withExample(command, "echo 15496 11 995 | pollen tokenizer decode openai-community/gpt2");
}

function countCommand(): Command {
  const command = overTexts("count", "count the tokens in the lines of each file, or in whole files")
    .option("--json", "print the counts as JSON")
    .action(async (tokenizer: string, files: string[], options: UseOptions) => {
      const { runCount } = await import("../tokenizer/count.js");
      await runCount(tokenizer, files, options);
    });
  return withExample(
    command,
    "pollen tokenizer count google-bert/bert-base-uncased sentences.txt",
    "pollen tokenizer count openai-community/gpt2 --whole prompts/*.md",
  );
}

function trainCommand(): Command {
  const like = new Option("--like <tokenizer>", "take the model type and every other stage from this one");
  const command = new Command("train")
    .description("learn a tokenizer from text, and save it as a tokenizer.json")
    .argument("[files...]", "the files to read; none, or -, is standard input")
    .option("-o, --output <file>", "the file to write", "tokenizer.json")
    .option("--force", "replace the output if it exists")
    .addOption(new Option("--kind <kind>", "the kind of tokenizer").choices(KINDS).default("byte-bpe"))
    .addOption(like.conflicts(["kind", "cased"]))
    .option("--cased", "keep capitals in wordpiece and char-bpe, as the other kinds do")
    .option("--vocab-size <count>", "the most tokens (default: 30000; unigram 8000)", wholeNumber(1, 2 ** 22))
    .option("--min-frequency <count>", "how often a pair or a word must occur", wholeNumber(0))
    .option("--special-token <token>", "in place of the kind's usual ones; repeatable", repeatable)
    .addOption(encodingOption())
    .option("--json", "print the summary as JSON")
    .action(async (files: string[], options: TrainOptions) => {
      const { runTrain } = await import("../tokenizer/train.js");
      await runTrain(files, options);
    });
  return withExample(command, "pollen tokenizer train corpus.txt --kind unigram --vocab-size 16000");
}

export function tokenizerCommand(): Command {
  const command = new Command("tokenizer")
    .description("encode, decode and count tokens, or train a tokenizer")
    .addCommand(encodeCommand())
    .addCommand(decodeCommand())
    .addCommand(countCommand())
    .addCommand(trainCommand());
  return withExample(command, "pollen tokenizer count openai-community/gpt2 --whole notes.txt");
}
