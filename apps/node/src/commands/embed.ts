import { Command, Option } from "commander";
import { type NodeOptions, wholeNumber, withExample, withNodeOptions } from "../cli/options.js";
import { type TextModelFlags, withTextModelOptions } from "../cli/text-model-options.js";

export interface InputOptions {
  readonly format?: "text" | "jsonl" | "csv";
  readonly column?: string;
  readonly idColumn?: string;
  readonly delimiter?: string;
  readonly header: boolean;
  readonly quotes: boolean;
  readonly skipLines?: number;
  readonly keepBlank?: boolean;
  readonly encoding: string;
}

export interface EmbedOptions extends InputOptions, NodeOptions, TextModelFlags {
  readonly output?: string;
  readonly prompt?: string;
  readonly promptName?: string;
  readonly dimensions?: number;
  readonly normalize?: boolean;
  readonly device?: "cpu" | "cuda";
  readonly threads?: number;
  readonly node?: boolean;
  readonly json?: boolean;
}

export function embedCommand(): Command {
  const command = new Command("embed")
    .description("turn a file of texts into vectors, one for each record; run it again to resume")
    .argument("<model>", "a hub id or a model folder; with a node, the name that it serves")
    .argument("<file>", "text lines, JSON Lines (.jsonl) or a table (.csv, .tsv)")
    .option("-o, --output <file>", "a .npy or .jsonl file (default: the input's name with .npy)")
    .addOption(
      new Option("--format <format>", "the input's format (default: by its extension)").choices([
        "text",
        "jsonl",
        "csv",
      ]),
    )
    .option("--column <name>", "the column or JSON field that holds the text (default: text, sentence, ...)")
    .option("--id-column <name>", "a column or field to copy into each line of JSON Lines output")
    .option("--delimiter <character>", "the table's separator (default: whichever of , ; tab | fits)")
    .option("--no-header", "the table has no header; columns are then 1, 2, ...")
    .option("--no-quotes", "quotation marks in the table are plain text")
    .option("--skip-lines <count>", "leave out this many lines at the top", wholeNumber(0))
    .option("--keep-blank", "embed the blank lines of a text file too, so that row N is line N")
    .option("--encoding <name>", "the input's encoding, such as utf-16le or windows-1252", "utf-8")
    .option("--prompt <text>", "text to put before each record, such as 'passage: '")
    .option("--prompt-name <name>", "one of the model's own prompts")
    .option("--dimensions <count>", "keep only the first numbers of each vector", wholeNumber(1))
    .option("--normalize", "scale each vector to length 1 (default: as the model's files say)")
    .option("--no-normalize", "never scale the vectors");
  withTextModelOptions(command)
    .addOption(
      new Option("--device <device>", "where the model runs (default: cpu)").choices(["cpu", "cuda"]),
    )
    .option(
      "--threads <count>",
      "the threads for the model (default: the CPUs available)",
      wholeNumber(1, 1024),
    )
    .option("--node", "use the running node instead of loading the model; --url and --data-dir imply it");
  withNodeOptions(command)
    .option("--json", "print the summary as JSON")
    .action(async (model: string, file: string, options: EmbedOptions) => {
      const node =
        options.node || options.url !== undefined || command.getOptionValueSource("dataDir") === "cli";
      const { runEmbed } = await import("../embed/run.js");
      await runEmbed(model, file, { ...options, node });
    });
  return withExample(
    command,
    "pollen embed sentence-transformers/all-MiniLM-L6-v2 sentences.txt",
    "pollen embed all-MiniLM-L6-v2 reviews.csv --column review --id-column id -o vectors.jsonl --node",
  );
}
