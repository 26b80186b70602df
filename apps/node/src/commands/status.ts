import { Command } from "commander";
import { withExample, withNodeOptions } from "../cli/options.js";

export function statusCommand(): Command {
  const command = new Command("status")
    .description("show the models, the peers and the load of a running node")
    .option("--json", "print JSON")
    .action(async (options) => (await import("../status/print.js")).printStatus(options));
  return withExample(withNodeOptions(command), "pollen status --json");
}
