import { Command, InvalidArgumentError, Option } from "commander";
import { dataDirOption, repeatable, wholeNumber, withExample } from "../cli/options.js";
import { assignments, byteSize, decimal, duration } from "../job/flags.js";

const work = () => import("../job/commands.js");

function subcommand(name: string, description: string, ...examples: string[]): Command {
  return withExample(new Command(name).description(description), ...examples);
}

function withDashboardOptions(command: Command): Command {
  return command
    .addOption(dataDirOption())
    .option("--url <url>", "the dashboard of a node or a Ray cluster, in place of --data-dir")
    .option("--token <token>", "the token to send with --url (default: the one Ray's client would send)");
}

function exitCodes(text: string): number[] {
  return text.split(",").map((code) => wholeNumber(1, 255)(code.trim()));
}

function signedInteger(text: string): number {
  if (!/^[-+]?\d+$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

function submitCommand(): Command {
  return subcommand(
    "submit",
    "queue a command and print the job's id",
    "pollen job submit --working-dir . --gpus 1 --follow -- python train.py --epochs 3",
    "pollen job submit --retries 2 --timeout 10m 'make data && make test'",
  )
    .argument("<command...>", "a program and its arguments after --, or one shell command in quotes")
    .option("-f, --follow", "print the log until the job ends, and exit with its code")
    .option("--id <id>", "the job's id (default: generated)")
    .option("--working-dir <dir>", "upload this folder, less what .gitignore lists, and run in it")
    .option("--exclude <pattern>", "leave out of the upload, in .gitignore syntax; repeatable", repeatable)
    .option("--py-module <path>", "upload a Python package or wheel; repeatable", repeatable)
    .option("--pip <requirement>", "a package for the job's pip environment; repeatable", repeatable)
    .option("-e, --env <name[=value]>", "a variable, by default with its value here; repeatable", repeatable)
    .option(
      "--secret <name[=value]>",
      "the same, masked in the job's details and log; repeatable",
      repeatable,
    )
    .option("--metadata <key=value>", "a label to search for; repeatable", assignments(String))
    .option("--cpus <count>", "CPUs to reserve", decimal)
    .option("--gpus <count>", "GPUs to reserve, or a fraction of one", decimal)
    .option("--memory <size>", "memory to reserve, such as 4GB", byteSize)
    .option("--resource <name=amount>", "a custom resource to reserve; repeatable", assignments(decimal))
    .option("--priority <number>", "higher starts first (default: 0)", signedInteger)
    .option("--retries <count>", "further attempts after a failure", wholeNumber(0))
    .option(
      "--retry-delay <time>",
      "the wait before the first retry, doubled each time (default: 1s)",
      duration,
    )
    .option("--retry-on <codes>", "retry only after these exit codes, such as 75,137", exitCodes)
    .option("--timeout <time>", "the longest that an attempt may run, such as 90s or 2h", duration)
    .option("--webhook <url>", "gets a POST when the job ends, if the node allows it")
    .addOption(new Option("--json", "print the job as JSON").conflicts("follow"))
    .action(async (words, options) => (await work()).submit(words, options));
}

export function jobCommand(): Command {
  const subcommands = [
    submitCommand(),
    subcommand("list", "list jobs, newest first", "pollen job list --status failed --search train")
      .option("--status <status>", "pending, running, succeeded, failed or stopped")
      .option("--search <words>", "words in the id, the command or the metadata")
      .option("--limit <count>", "the most jobs to list", wholeNumber(1), 20)
      .option("--before <number>", "continue a list where it says so", wholeNumber(1))
      .option("--json", "print JSON")
      .action(async (options) => (await work()).list(options)),
    subcommand("status", "show a job, its timeline and its output files", "pollen job status nightly-42")
      .argument("<id>")
      .option("--json", "print JSON")
      .action(async (id, options) => (await work()).status(id, options)),
    subcommand("logs", "print a job's log", "pollen job logs --follow nightly-42")
      .argument("<id>")
      .option("-f, --follow", "go on until the job ends, and exit with its code")
      .action(async (id, options) => (await work()).logs(id, options)),
    subcommand("stop", "stop jobs and wait for their end", "pollen job stop nightly-42")
      .argument("<ids...>")
      .option("--no-wait", "return at once")
      .action(async (ids, options) => (await work()).stop(ids, options)),
    subcommand("delete", "delete finished jobs with their logs and outputs", "pollen job delete nightly-42")
      .argument("<ids...>")
      .action(async (ids, options) => (await work()).remove(ids, options)),
  ];
  const job = subcommand(
    "job",
    "run commands in a node's job queue",
    "pollen job submit --follow -- echo hello",
  );
  for (const command of subcommands) job.addCommand(withDashboardOptions(command));
  return job;
}
