import { Command } from "commander";
import { withExample, withNodeOptions } from "../cli/options.js";
import { withOperatorOptions } from "../swarm/operator-options.js";

export function peerCommand(): Command {
  const list = new Command("list")
    .description("list the peers of a running node and their models")
    .option("--json", "print JSON")
    .action(async (options) => (await import("../swarm/commands.js")).listPeers(options));
  const remove = new Command("remove")
    .description("on the founder, put a peer out of the swarm and withdraw its invite")
    .argument("<peer>", "its id, or the start or end of it")
    .action(async (peer, options) => (await import("../swarm/commands.js")).removePeer(peer, options));
  const command = new Command("peer")
    .description("list and remove the peers of the swarm")
    .addCommand(withExample(withNodeOptions(list), "pollen peer list --json"))
    .addCommand(withExample(withOperatorOptions(remove), "pollen peer remove 12D3KooWHdiA"));
  return withExample(command, "pollen peer list");
}
