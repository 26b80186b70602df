import { constants, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { publicKeyFromProtobuf, publicKeyToProtobuf } from "@libp2p/crypto/keys";
import type { PrivateKey } from "@libp2p/interface";
import { peerIdFromPrivateKey, peerIdFromPublicKey } from "@libp2p/peer-id";
import { Float, msgpack, Tuple } from "@pollen-ml/tensor-serialization/hivemind";
import { asBuffer, mapKey } from "./ids.js";
import type { DhtRecord } from "./records.js";
import type { RecordValidator } from "./validators.js";

/** A subkey that holds `[TAG:OWNER]` needs a value that ends in `[SEAL:SIGNATURE]`, by that owner. */
interface Scheme {
  readonly tag: string;
  readonly seal: string;
  /** The owner that this node can sign for. */
  readonly self?: { readonly owner: string; sign(content: Uint8Array): string | Promise<string> };
  verify(owner: string, content: Uint8Array, signature: string): boolean | Promise<boolean>;
}

/** Covers the key, subkey and expiry as well, so that a signed value cannot be moved or prolonged. */
function signedContent({ key, subkey, expirationTime }: DhtRecord, value: Uint8Array): Uint8Array {
  return msgpack.encode(new Tuple([key, subkey, value, new Float(expirationTime)]));
}

function ownership({ tag, seal, self, verify }: Scheme): RecordValidator {
  const opening = `[${tag}:`;
  const sealOpening = `[${seal}:`;

  function ownersOf({ subkey }: DhtRecord): string[] {
    if (subkey.length <= opening.length) return [];
    const [, ...marked] = mapKey(subkey).split(opening);
    return marked.filter((rest) => rest.includes("]")).map((rest) => rest.slice(0, rest.indexOf("]")));
  }

  function unseal(record: DhtRecord): { value: Uint8Array; signature?: string } {
    const sealed = asBuffer(record.value);
    const start = sealed.lastIndexOf(sealOpening);
    if (start < 0 || sealed.at(-1) !== "]".charCodeAt(0)) return record;
    return {
      value: sealed.subarray(0, start),
      signature: sealed.toString("latin1", start + sealOpening.length, sealed.length - 1),
    };
  }

  return {
    ownerOf: (record) => ownersOf(record)[0],
    strip: (record) => (ownersOf(record).length > 0 ? unseal(record).value : record.value),
    validate(record) {
      const owners = ownersOf(record);
      if (owners.length === 0) return true;
      const { value, signature } = unseal(record);
      if (signature === undefined || new Set(owners).size > 1) return false;
      return verify(owners[0], signedContent(record, value), signature);
    },
    async sign(record) {
      if (!self || ownersOf(record)[0] !== self.owner) return record.value;
      const signature = await self.sign(signedContent(record, record.value));
      return Buffer.concat([record.value, Buffer.from(`${sealOpening}${signature}]`)]);
    },
  };
}

/** The subkey that only this peer can write. */
export function peerSubkey(peerId: string): string {
  return `[peer:${peerId}]`;
}

const toBase64 = (bytes: Uint8Array) => asBuffer(bytes).toString("base64");
// Keeps these signatures apart from everything else that the identity key signs.
const inDomain = (content: Uint8Array) => Buffer.concat([Buffer.from("pollen-dht-record:"), content]);

/** Records owned by a peer's identity. The public key travels along, because an RSA peer id does not hold it. */
export function peerOwnership(privateKey?: PrivateKey): RecordValidator {
  return ownership({
    tag: "peer",
    seal: "peer-signature",
    self: privateKey && {
      owner: peerIdFromPrivateKey(privateKey).toString(),
      sign: async (content) =>
        [publicKeyToProtobuf(privateKey.publicKey), await privateKey.sign(inDomain(content))]
          .map(toBase64)
          .join(":"),
    },
    verify(owner, content, proof) {
      const [key, signature] = proof.split(":").map((part) => Buffer.from(part, "base64"));
      const publicKey = publicKeyFromProtobuf(key);
      return (
        peerIdFromPublicKey(publicKey).toString() === owner && publicKey.verify(inDomain(content), signature)
      );
    },
  });
}

/** OpenSSH's line for an RSA key: the name, the exponent and the modulus, each behind its length. */
function toOpenSsh(key: KeyObject): string {
  const { e = "", n = "" } = createPublicKey(key).export({ format: "jwk" });
  const fields = [Buffer.from("ssh-rsa"), Buffer.from(e, "base64url"), Buffer.from(n, "base64url")].flatMap(
    (field) => {
      const unsigned = field[0] < 0x80 ? field : Buffer.concat([Buffer.of(0), field]);
      const length = Buffer.alloc(4);
      length.writeUInt32BE(unsigned.length);
      return [length, unsigned];
    },
  );
  return `ssh-rsa ${toBase64(Buffer.concat(fields))}`;
}

function fromOpenSsh(line: string): KeyObject {
  let rest = Buffer.from(line.replace(/^ssh-rsa /, ""), "base64");
  const [, e, n] = Array.from({ length: 3 }, () => {
    const field = rest.subarray(4, 4 + rest.readUInt32BE());
    rest = rest.subarray(4 + field.length);
    return field.subarray(field[0] === 0 ? 1 : 0).toString("base64url");
  });
  return createPublicKey({ key: { kty: "RSA", e, n }, format: "jwk" });
}

/** The subkey that only the holder of this RSA key can write: hivemind's `local_public_key`. */
export function rsaSubkey(privateKey: KeyObject): Uint8Array {
  return new TextEncoder().encode(`[owner:${toOpenSsh(privateKey)}]`);
}

/** hivemind's `RSASignatureValidator`. */
export function rsaOwnership(privateKey?: KeyObject): RecordValidator {
  const padding = constants.RSA_PKCS1_PSS_PADDING;
  return ownership({
    tag: "owner",
    seal: "signature",
    self: privateKey && {
      owner: toOpenSsh(privateKey),
      sign: (content) =>
        toBase64(
          sign("sha256", content, {
            key: privateKey,
            padding,
            saltLength: constants.RSA_PSS_SALTLEN_MAX_SIGN,
          }),
        ),
    },
    verify: (owner, content, signature) =>
      verify("sha256", content, { key: fromOpenSsh(owner), padding }, Buffer.from(signature, "base64")),
  });
}
