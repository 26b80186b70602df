import { Command } from "commander";
import { withExample, withNodeOptions } from "../cli/options.js";
import { decimal } from "../job/flags.js";
import { withOperatorOptions } from "../swarm/operator-options.js";

export function dustCommand(): Command {
  const balance = new Command("balance")
    .description("show the dust that peers have at this node")
    .argument("[peer]", "one peer's id, or the start or end of it")
    .option("--json", "print JSON")
    .action(async (peer, options) => (await import("../swarm/commands.js")).printBalances(peer, options));
  const grant = new Command("grant")
    .description("give a peer dust to bid at this node")
    .argument("<peer>", "its id, or the start or end of it")
    .argument("<amount>", "how much", decimal)
    .action(async (peer, amount, options) =>
      (await import("../swarm/commands.js")).grant(peer, amount, options),
    );
  const command = new Command("dust")
    .description("show and grant the dust that buys a place in this node's queues")
    .addCommand(withExample(withNodeOptions(balance), "pollen dust balance"))
    .addCommand(withExample(withOperatorOptions(grant), "pollen dust grant 12D3KooWHdiA 1000"));
  return withExample(command, "pollen dust balance");
}
