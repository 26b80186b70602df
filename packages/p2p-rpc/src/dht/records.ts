import { invalidArgument } from "@pollen-ml/core";
import { DictionaryDHTValue, msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import type { DhtId } from "./ids.js";
import { type FindResult, Found, type StoreRequest } from "./protocol.js";

/** One value under one key and subkey, as it is stored and signed. */
export interface DhtRecord {
  /** The SHA-1 of the key. */
  readonly key: DhtId;
  /** msgpack; nil for a plain value. */
  readonly subkey: Uint8Array;
  /** msgpack, followed by whatever validators added. */
  readonly value: Uint8Array;
  /** Unix seconds. */
  readonly expirationTime: number;
}

export const PLAIN = Uint8Array.of(0xc0);

export function isPlain({ subkey }: DhtRecord): boolean {
  return subkey.length === 1 && subkey[0] === PLAIN[0];
}

function fromDictionary(key: DhtId, packed: Uint8Array): DhtRecord[] {
  const dictionary = msgpack.decode(packed);
  if (!(dictionary instanceof DictionaryDHTValue)) throw invalidArgument("expected a dictionary of subkeys");
  return dictionary.entries.map((entry) => ({ ...entry, key, subkey: msgpack.encode(entry.subkey) }));
}

/** An empty subkey marks a whole dictionary. Others are packed again, so that one subkey has one spelling. */
export function fromStoreRequest(request: StoreRequest, index: number): DhtRecord[] {
  const key = request.keys[index];
  const value = request.values[index];
  if (request.subkeys[index].length === 0) return fromDictionary(key, value);
  const subkey = msgpack.encode(msgpack.decode(request.subkeys[index]));
  return [{ key, subkey, value, expirationTime: request.expirationTime[index] }];
}

export function toStoreRequest(records: readonly DhtRecord[]): StoreRequest {
  return {
    keys: records.map((record) => record.key),
    subkeys: records.map((record) => record.subkey),
    values: records.map((record) => record.value),
    expirationTime: records.map((record) => record.expirationTime),
    inCache: records.map(() => false),
  };
}

export function fromFindResult(key: DhtId, { type, value, expirationTime = 0 }: FindResult): DhtRecord[] {
  if (!value?.length) return [];
  if (type === Found.DICTIONARY) return fromDictionary(key, value);
  return type === Found.VALUE ? [{ key, subkey: PLAIN, value, expirationTime }] : [];
}

/** Holders mostly agree to the byte, and a key of many subkeys is slow to unpack. */
export function isSameFind(a: FindResult, b: FindResult): boolean {
  if (a.type !== b.type || a.expirationTime !== b.expirationTime) return false;
  return Boolean(a.value?.length && b.value?.length && Buffer.compare(a.value, b.value) === 0);
}

export function toFindResult(
  records: readonly DhtRecord[],
): Pick<FindResult, "type" | "value" | "expirationTime"> {
  if (records.length === 0) return { type: Found.NOTHING };
  if (isPlain(records[0]))
    return { type: Found.VALUE, value: records[0].value, expirationTime: records[0].expirationTime };
  const entries = records.map((record) => ({ ...record, subkey: msgpack.decode(record.subkey) }));
  return {
    type: Found.DICTIONARY,
    value: msgpack.encode(new DictionaryDHTValue(entries)),
    expirationTime: records.reduce((latest, record) => Math.max(latest, record.expirationTime), 0),
  };
}
