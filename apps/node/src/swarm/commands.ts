import type { Account } from "@pollen-ml/dust-broker";
import type { NodeOptions } from "../cli/options.js";
import { callNode, type Endpoint, endpoint, findNode } from "../cli/running-node.js";
import { DataDirectory } from "../data-directory.js";
import { type NodeStatus, STATUS_PATH } from "../status/report.js";
import { accountTable, budgetLine, peerTable } from "./print.js";
import { GRANT_PATH, INVITE_PATH, type InviteReply, REMOVE_PEER_PATH } from "./status.js";

type Options = NodeOptions & { readonly json?: boolean };

/** The dashboard's port, which always needs the operator's token. A stored one never goes to `--url`. */
function asOperator({ dataDir, url, token }: NodeOptions): Endpoint {
  if (url) return endpoint(url, token);
  const { dashboard } = new DataDirectory(dataDir).readRecord();
  return endpoint(dashboard.url, dashboard.token);
}

function print({ json }: Options, data: unknown, text: string): void {
  console.log(json ? JSON.stringify(data, null, 2) : text);
}

export async function invite(options: Options & { expiresIn?: number; uses?: number }): Promise<void> {
  const body = { ttlSeconds: options.expiresIn, maxUses: options.uses };
  const reply = await callNode<InviteReply>(asOperator(options), INVITE_PATH, body);
  if (reply.notice) console.error(`note: ${reply.notice}`);
  print(options, reply, reply.invite);
}

export async function listPeers(options: Options): Promise<void> {
  const { swarm } = await callNode<NodeStatus>(findNode(options), STATUS_PATH);
  print(options, swarm.peers, peerTable(swarm));
}

export async function removePeer(peer: string, options: Options): Promise<void> {
  const reply = await callNode<{ peerId: string }>(asOperator(options), REMOVE_PEER_PATH, { peer });
  print(options, reply, `removed ${reply.peerId}`);
}

export async function printBalances(peer: string | undefined, options: Options): Promise<void> {
  const { dust } = await callNode<NodeStatus>(findNode(options), STATUS_PATH);
  const accounts = dust.accounts.filter(
    ({ peerId }) => !peer || peerId.startsWith(peer) || peerId.endsWith(peer),
  );
  const table =
    accounts.length > 0 ? accountTable(accounts) : `${peer ?? "no peer"} has ${peer ? "no " : ""}dust here`;
  print(options, { ...dust, accounts }, `${table}\n\n${budgetLine(dust)}`);
}

export async function grant(peer: string, amount: number, options: Options): Promise<void> {
  const account = await callNode<Account>(asOperator(options), GRANT_PATH, { peer, amount });
  print(options, account, `${account.peerId} has ${account.balance} dust here`);
}
