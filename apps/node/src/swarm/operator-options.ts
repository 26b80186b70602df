import { type Command, Option } from "commander";
import { dataDirOption } from "../cli/options.js";

/** How a command that changes the swarm finds its node. The inference token is not enough for these. */
export function withOperatorOptions(command: Command): Command {
  return command
    .option("--json", "print JSON")
    .addOption(dataDirOption())
    .option("--url <url>", "the address of the node's dashboard, in place of finding it through --data-dir")
    .addOption(
      new Option("--token <token>", "the dashboard's token, to send with --url").env("RAY_AUTH_TOKEN"),
    );
}
