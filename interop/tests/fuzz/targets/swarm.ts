import { createHash } from "node:crypto";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { decodePacket, encodePacket } from "../../../../packages/dust-client/src/native/packet.js";
import { formatInvite, parseInvite } from "../../../../packages/p2p-rpc/src/swarm/invite.js";
import { ofBytes, type Targets } from "../target.js";

const PREFIX = "pollen1_";
const invite = formatInvite({
  swarmId: "swarm",
  secret: "secret",
  founderId: "12D3KooWD3eckifWpRn9wQpMG9R9hX3sD158z7EqHWmweQAJU5SA",
  addresses: ["/ip4/127.0.0.1/tcp/4001", "/dns4/a.example/tcp/4001/ws"],
});
const tensors = { x: fromValues("FP32", [1, 2], [1, 2]), text: fromValues("BYTES", [2], ["ab", ""]) };

function withChecksum(body: Buffer): string {
  const checksum = createHash("sha256").update(body).digest().subarray(0, 4);
  return PREFIX + Buffer.concat([checksum, body]).toString("base64url");
}

export const targets: Targets = {
  invite: ofBytes([invite], (text) => parseInvite(`${text}`)),
  "invite under its checksum": ofBytes(
    [Buffer.from(invite.slice(PREFIX.length), "base64url").subarray(4)],
    (body) => parseInvite(withChecksum(body)),
  ),
  "inference packet": ofBytes(
    [Buffer.concat(encodePacket({ fields: ["id", 1, { dust: 2 }], groups: [tensors, {}] }))],
    decodePacket,
  ),
};
