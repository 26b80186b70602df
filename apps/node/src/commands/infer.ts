import { Command } from "commander";
import { type NodeOptions, repeatable, wholeNumber, withExample, withNodeOptions } from "../cli/options.js";

export interface InferOptions extends NodeOptions {
  readonly modelVersion?: string;
  readonly output?: string[];
  readonly parameter?: string[];
  readonly outDir?: string;
  readonly timeout: number;
  readonly json?: boolean;
}

const INPUT_FORMS = `
Each input is one of:
  NAME=VALUE    a .npy file, a JSON file, or JSON such as [[1,2]]
  VALUE         the same, for the model's next input
  OBJECT        JSON of {"NAME": [...]} or of a KServe request, inline or in a file
A VALUE or OBJECT of - is read from standard input. Values take the model's data types. Inputs without
the batch axis get outputs without it. --url also takes grpc:// and any Triton server.`;

export function inferCommand(): Command {
  const command = new Command("infer")
    .description("run a model on JSON or .npy inputs")
    .argument("<model>", "the model's name")
    .argument("[inputs...]", "the inputs, as below (default: an OBJECT on standard input)")
    .option("--model-version <version>", "the version to run (default: the latest)")
    .option("--output <name>", "an output to return; repeatable (default: all)", repeatable)
    .option("--parameter <name=value>", "a request parameter; repeatable", repeatable)
    .option("--out-dir <dir>", "write each output to DIR/NAME.npy instead of printing it")
    .option("--timeout <seconds>", "how long to wait for the answer", wholeNumber(1), 60)
    .option("--json", "print KServe JSON, with data types and shapes, instead of nested lists by name")
    .addHelpText("after", INPUT_FORMS)
    .action(async (model, inputs, options) =>
      (await import("../infer/run.js")).infer(model, inputs, options),
    );
  return withExample(
    withNodeOptions(command),
    "pollen infer add_sub 'a=[1,2]' 'b=[3,4]'",
    "pollen infer add_sub a=a.npy b=b.npy --out-dir results",
  );
}
