import type { Command } from "commander";
import { port, repeatable } from "../cli/options.js";
import { decimal } from "../job/flags.js";

export const DEFAULT_P2P_PORT = 4001;
export const MEMBERSHIP_FILE = "swarm.json";

export interface SwarmFlags {
  readonly p2pHost: string;
  readonly p2pPort?: number;
  readonly announce?: string[];
  readonly join?: string;
  /** From the environment it is one string. */
  readonly openSwarm?: boolean | string | string[];
  readonly expert?: string[];
  readonly dustBudget: number;
}

/** The options of `pollen serve` that are about the swarm. */
export function withSwarmFlags(serve: Command): Command {
  return serve
    .option("--p2p-host <address>", "where other nodes connect; 0.0.0.0 lets other machines in", "127.0.0.1")
    .option("--p2p-port <port>", `their port (default: ${DEFAULT_P2P_PORT}, or a free one)`, port)
    .option(
      "--announce <multiaddr>",
      "the address to give other nodes, such as /dns4/a.example/tcp/4001; repeatable",
      repeatable,
    )
    .option("--join <invite>", "join the swarm of the node where `pollen invite` printed this")
    .option(
      "--open-swarm [multiaddrs...]",
      "start or join a hivemind swarm, which anyone who reaches it may use",
    )
    .option(
      "--expert <uid>",
      "in an open swarm, a hivemind expert to list from the start; repeatable",
      repeatable,
    )
    .option(
      "--dust-budget <dust>",
      "the dust a minute that callers may bid with the `dust` parameter",
      decimal,
      0,
    );
}

/** The multiaddrs of an open swarm's first peers, or nothing if the swarm is private. */
export function openSwarmPeers({ openSwarm = false }: SwarmFlags): string[] | undefined {
  const words = [openSwarm].flat().flatMap((word) => String(word).split(/[\s,]+/));
  if (words.some((word) => /^(false|0)$/i.test(word))) return undefined;
  return words.filter((word) => !/^(true|1|)$/i.test(word));
}
