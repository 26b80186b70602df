import { createHash } from "node:crypto";
import { invalidArgument } from "@pollen-ml/core";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";

export const ID_BYTES = 20;

/** A key's or a node's place among the 2^160, between which the distance is XOR. */
export type DhtId = Uint8Array;

/** Bytes are hashed as they are, and any other key as its msgpack. */
export function dhtId(key: unknown): DhtId {
  return createHash("sha1")
    .update(key instanceof Uint8Array ? key : msgpack.encode(key))
    .digest();
}

export function checkId(id: Uint8Array): DhtId {
  if (id.length !== ID_BYTES) throw invalidArgument(`a DHT id has ${ID_BYTES} bytes, not ${id.length}`);
  return id;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Bytes as a key for a Map. */
export function mapKey(bytes: Uint8Array): string {
  return asBuffer(bytes).toString("latin1");
}

/** Negative if `a` is nearer to `target` than `b` is. */
export function compareDistance(target: DhtId, a: DhtId, b: DhtId): number {
  for (let i = 0; i < ID_BYTES; i++) {
    if (a[i] !== b[i]) return (a[i] ^ target[i]) - (b[i] ^ target[i]);
  }
  return 0;
}

export function sharedPrefixBits(a: DhtId, b: DhtId): number {
  for (let i = 0; i < ID_BYTES; i++) {
    if (a[i] !== b[i]) return i * 8 + Math.clz32(a[i] ^ b[i]) - 24;
  }
  return ID_BYTES * 8;
}
