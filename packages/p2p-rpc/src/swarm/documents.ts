import type { PrivateKey, PublicKey } from "@libp2p/interface";

/** The founder's word that a peer is a member. */
export interface Certificate {
  readonly peerId: string;
  /** The founder's count of removals when it was issued. */
  readonly epoch: number;
  readonly issuedAt: number;
  readonly expiresAt: number;
}

/** The founder's list of removed peers. A later epoch replaces an earlier one. */
export interface Removals {
  readonly epoch: number;
  /** Certificates and invites from before `epoch` are void for that peer, and have all expired by `until`. */
  readonly peers: Readonly<Record<string, { readonly epoch: number; readonly until: number }>>;
}

interface Documents {
  certificate: Certificate;
  removals: Removals;
}

// The kind and the swarm are signed too, so that a document cannot stand in for another.
const signedBytes = (kind: string, swarmId: string, body: string) =>
  Buffer.from(`pollen-swarm ${kind} ${swarmId} ${body}`);

/** A document is its JSON and the founder's signature, each in base64url, joined by a dot. */
export async function signDocument<K extends keyof Documents>(
  kind: K,
  swarmId: string,
  content: Documents[K],
  founder: PrivateKey,
): Promise<string> {
  const body = Buffer.from(JSON.stringify(content)).toString("base64url");
  const signature = await founder.sign(signedBytes(kind, swarmId, body));
  return `${body}.${Buffer.from(signature).toString("base64url")}`;
}

/** The content of a document that has already been verified. */
export function contentOf<T>(document: string): T {
  return JSON.parse(Buffer.from(document.split(".")[0], "base64url").toString());
}

export async function verifyDocument<K extends keyof Documents>(
  kind: K,
  swarmId: string,
  document: unknown,
  founder: PublicKey,
): Promise<Documents[K] | undefined> {
  if (typeof document !== "string") return undefined;
  const [body, signature = ""] = document.split(".");
  try {
    const genuine = await founder.verify(
      signedBytes(kind, swarmId, body),
      Buffer.from(signature, "base64url"),
    );
    return genuine ? contentOf(document) : undefined;
  } catch {
    // A signature of the wrong length throws.
    return undefined;
  }
}
