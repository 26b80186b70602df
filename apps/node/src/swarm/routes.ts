import { invalidArgument, PollenError } from "@pollen-ml/core";
import type { FastifyPluginAsync } from "fastify";
import type { Member } from "./member.js";
import type { NodeSwarm } from "./node-swarm.js";
import { GRANT_PATH, INVITE_PATH, type InviteReply, REMOVE_PEER_PATH } from "./status.js";

const object = (properties: object, required: string[] = []) => ({
  body: { type: "object", properties, required },
});
const positive = { type: "number", exclusiveMinimum: 0 };
const peerField = { type: "string", minLength: 4, maxLength: 100 };
const LOOPBACK = /^\/(ip4\/127\.|ip6\/::1\/|dns[46]?\/localhost\/)/;
const LOOPBACK_NOTICE =
  "only this machine can use this invite; start the node with --p2p-host 0.0.0.0 to let others in";

/** The operator's actions. Register them only behind the operator's secret, never on an inference port. */
export function operatorRoutes(swarm: NodeSwarm): FastifyPluginAsync {
  return async (app) => {
    app.post<{ Body: { ttlSeconds?: number; maxUses?: number } }>(
      INVITE_PATH,
      { schema: object({ ttlSeconds: positive, maxUses: { ...positive, type: "integer" } }) },
      async ({ body: { ttlSeconds, maxUses } }): Promise<InviteReply> => {
        const member = await swarm.connect();
        const invite = privateSwarm(member).createInvite({ ttlMs: ttlSeconds && ttlSeconds * 1000, maxUses });
        await member.offered();
        const isLocal = member.peer.addresses.every((address) => LOOPBACK.test(address));
        return { invite, notice: isLocal ? LOOPBACK_NOTICE : undefined };
      },
    );

    app.post<{ Body: { peer: string } }>(
      REMOVE_PEER_PATH,
      { schema: object({ peer: peerField }, ["peer"]) },
      async ({ body }) => {
        const member = await swarm.connect();
        const membership = privateSwarm(member);
        const peerId = resolvePeer(member, body.peer);
        await membership.remove(peerId);
        return { peerId };
      },
    );

    app.post<{ Body: { peer: string; amount: number } }>(
      GRANT_PATH,
      { schema: object({ peer: peerField, amount: positive }, ["peer", "amount"]) },
      async ({ body }) => {
        const member = await swarm.connect();
        return member.ledger.grant(resolvePeer(member, body.peer), body.amount);
      },
    );
  };
}

function privateSwarm({ peer }: Member) {
  if (peer.swarm) return peer.swarm;
  const remedy = `others join with --open-swarm ${peer.addresses.at(-1)}`;
  throw invalidArgument(`an open swarm has no invites or removals; ${remedy}`);
}

/** A whole peer id, or enough of its start or end to tell it from the other known peers. */
function resolvePeer(member: Member, text: string): string {
  const given = text.trim();
  const { swarm, dust } = member.report();
  if (given === swarm.peerId) throw invalidArgument(`${given} is this node itself`);
  const known = new Set([...swarm.peers.map(({ id }) => id), ...dust.accounts.map(({ peerId }) => peerId)]);
  const matches = [...known].filter((id) => given !== "" && (id.startsWith(given) || id.endsWith(given)));
  if (matches.length === 1) return matches[0];
  if (matches.length > 1)
    throw invalidArgument(`'${given}' fits ${matches.length} peers; give more of the id`);
  if (/^(12D3KooW[1-9A-HJ-NP-Za-km-z]{44}|Qm[1-9A-HJ-NP-Za-km-z]{44})$/.test(given)) return given;
  throw new PollenError("NOT_FOUND", `there is no peer '${given}'; see 'pollen peer list'`);
}
