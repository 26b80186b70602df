import { createHash } from "node:crypto";
import { multiaddr } from "@multiformats/multiaddr";
import { invalidArgument } from "@pollen-ml/core";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import { parsePeerId } from "../network/addresses.js";

export interface Invite {
  readonly swarmId: string;
  readonly secret: string;
  readonly founderId: string;
  /** Without the founder's id at their end. */
  readonly addresses: readonly string[];
}

const PREFIX = "pollen1_";
const CHECK_BYTES = 4;

const checksum = (body: Uint8Array) => createHash("sha256").update(body).digest().subarray(0, CHECK_BYTES);

/** The founder keeps only this, so that its state file admits no one. */
export function secretDigest(secret: string): string {
  return createHash("sha256").update(secret).digest("base64url");
}

export function formatInvite({ swarmId, secret, founderId, addresses }: Invite): string {
  const body = msgpack.encode([
    swarmId,
    secret,
    founderId,
    addresses.map((address) => multiaddr(address).bytes),
  ]);
  return PREFIX + Buffer.concat([checksum(body), body]).toString("base64url");
}

/** Takes an invite as it is pasted: in quotes, or wrapped over several lines. */
export function parseInvite(text: string): Invite {
  const compact = text.replace(/[\s"'`]/g, "");
  if (!compact.startsWith(PREFIX))
    throw invalidArgument(`this is not an invite, which starts with ${PREFIX}`);
  const bytes = Buffer.from(compact.slice(PREFIX.length), "base64url");
  const body = bytes.subarray(CHECK_BYTES);
  try {
    if (!checksum(body).equals(bytes.subarray(0, CHECK_BYTES))) throw new Error("wrong checksum");
    const [swarmId, secret, founderId, addresses] = msgpack.decode(body) as [
      string,
      string,
      string,
      Uint8Array[],
    ];
    return {
      swarmId: String(swarmId),
      secret: String(secret),
      founderId: parsePeerId(founderId).toString(),
      addresses: addresses.map((address) => multiaddr(address).toString()),
    };
  } catch (cause) {
    throw invalidArgument("the invite is cut short or mistyped; copy all of it", { cause });
  }
}
