import { Command } from "commander";
import { wholeNumber, withExample } from "../cli/options.js";
import { duration } from "../job/flags.js";
import { withOperatorOptions } from "../swarm/operator-options.js";

export function inviteCommand(): Command {
  const command = new Command("invite")
    .description("print the line that lets another node join this one's swarm")
    .option("--expires-in <time>", "how long it admits nodes, such as 10m (default: 24h)", duration)
    .option("--uses <count>", "how many nodes it admits (default: any number)", wholeNumber(1))
    .action(async (options) => (await import("../swarm/commands.js")).invite(options));
  return withExample(withOperatorOptions(command), "pollen invite --uses 1", "pollen serve --join INVITE");
}
