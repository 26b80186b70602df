import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { generateKeyPair, privateKeyFromProtobuf, privateKeyToProtobuf } from "@libp2p/crypto/keys";
import type { PrivateKey } from "@libp2p/interface";
import { invalidArgument, messageOf } from "@pollen-ml/core";

const hasCode = (error: unknown, code: string) => (error as NodeJS.ErrnoException).code === code;

/** Linking publishes a complete file or none, and fails if another process got there first. */
async function createIdentityFile(path: string): Promise<void> {
  const draft = `${path}.${crypto.randomUUID()}`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(draft, privateKeyToProtobuf(await generateKeyPair("Ed25519")), {
    mode: 0o600,
    flush: true,
  });
  try {
    await link(draft, path);
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  } finally {
    await rm(draft);
  }
}

/** Reads a libp2p private key, which is also hivemind's identity file. A missing file gets a new Ed25519 key. */
export async function loadIdentity(path: string | undefined): Promise<PrivateKey> {
  if (path === undefined) return generateKeyPair("Ed25519");
  try {
    const stored = await readFile(path).catch(async (error) => {
      if (!hasCode(error, "ENOENT")) throw error;
      await createIdentityFile(path);
      return readFile(path);
    });
    return privateKeyFromProtobuf(stored);
  } catch (cause) {
    throw invalidArgument(`cannot use ${path} as an identity file: ${messageOf(cause)}`, { cause });
  }
}
