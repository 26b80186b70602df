import { compareDistance, type DhtId } from "./ids.js";
import type { DhtRecord } from "./records.js";
import type { Contact } from "./routing-table.js";

/** The nearest holders of a key that repair it. More than one, because the nearest may have just died too. */
const KEEPERS = 2;

export interface Neighbourhood {
  readonly ownId: DhtId;
  /** The routing table after the change. */
  readonly contacts: readonly Contact[];
  readonly replicas: number;
  /** The live records of each key that this node holds. */
  readonly held: Iterable<readonly DhtRecord[]>;
}

/** Which records must go where now that `changed` has joined or left, so that each keeps its replicas. */
export function* repairs(
  { ownId, contacts, replicas, held }: Neighbourhood,
  changed: Contact,
): Iterable<{ to: string; records: readonly DhtRecord[] }> {
  const others = contacts.filter((contact) => contact !== changed);
  const joined = others.length < contacts.length;
  for (const records of held) {
    const { key } = records[0];
    const countNearer = (than: DhtId, enough: number) => {
      let count = 0;
      for (let i = 0; i < others.length && count < enough; i++) {
        if (compareDistance(key, others[i].nodeId, than) < 0) count++;
      }
      return count;
    };
    if (countNearer(ownId, KEEPERS) === KEEPERS || countNearer(changed.nodeId, replicas) === replicas)
      continue;
    // With this node as one replica, the others are the nearest `replicas - 1`; the last of them is the new one.
    const heir = joined
      ? changed
      : others.sort((a, b) => compareDistance(key, a.nodeId, b.nodeId))[replicas - 2];
    if (heir) yield { to: heir.peerId, records };
  }
}
