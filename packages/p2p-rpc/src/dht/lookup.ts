import { compareDistance, type DhtId } from "./ids.js";

export interface Candidate {
  readonly peerId: string;
  readonly nodeId: DhtId;
}

export interface Lookup {
  readonly target: DhtId;
  readonly seeds: readonly Candidate[];
  /** It ends when this many of the nearest known nodes have all answered. */
  readonly width: number;
  /** Resolves to the nodes that the peer names, and rejects if it does not answer. */
  ask(peerId: string, referrer?: string): Promise<readonly Candidate[]>;
  /** Ends it early. */
  isDone(): boolean;
}

export interface LookupResult {
  /** The nodes that answered, nearest first. */
  readonly nearest: Candidate[];
  /** The length of the chain of referrals that led to the nearest node; 1 if it was already a contact. */
  readonly hops: number;
  readonly requests: number;
}

interface Visit extends Candidate {
  readonly hops: number;
  readonly referrer?: string;
  state: "new" | "asked" | "answered";
}

/** Requests in flight while the look-up is still finding nearer nodes. */
const PARALLELISM = 3;
/** A peer that keeps naming nearer nodes that do not exist cannot hold a look-up for ever. */
const MAX_REQUESTS = 256;

/** Kademlia's iterative search. Once an answer brings nothing nearer, it asks all the rest at once. */
export function lookUp({ target, seeds, width, ask, isDone }: Lookup): Promise<LookupResult> {
  return new Promise((resolve) => {
    const seen = new Set<string>();
    let visits: Visit[] = [];
    let inFlight = 0;
    let requests = 0;
    let finished = false;

    function add(candidates: readonly Candidate[], from?: Visit): void {
      const hops = (from?.hops ?? 0) + 1;
      const before = visits.length;
      for (const { peerId, nodeId } of candidates) {
        if (!seen.has(peerId)) visits.push({ peerId, nodeId, hops, referrer: from?.peerId, state: "new" });
        seen.add(peerId);
      }
      if (visits.length > before) visits.sort((a, b) => compareDistance(target, a.nodeId, b.nodeId));
    }

    async function visit(node: Visit): Promise<void> {
      node.state = "asked";
      inFlight++;
      requests++;
      const [nearest] = visits;
      try {
        add(await ask(node.peerId, node.referrer), node);
        node.state = "answered";
      } catch {
        visits = visits.filter((other) => other !== node);
      }
      inFlight--;
      advance(visits[0] === nearest || node.state === "asked" ? width : PARALLELISM);
    }

    function advance(parallelism: number): void {
      if (finished) return;
      const frontier = isDone() ? [] : visits.slice(0, width);
      for (const node of frontier) {
        if (node.state === "new" && inFlight < parallelism && requests < MAX_REQUESTS) void visit(node);
      }
      const waitsFor = (node: Visit) => node.state === "asked" || (node.state === "new" && inFlight > 0);
      if (frontier.some(waitsFor)) return;
      finished = true;
      const nearest = visits.filter((node) => node.state === "answered");
      resolve({ nearest, hops: nearest[0]?.hops ?? 0, requests });
    }

    add(seeds);
    // Fewer contacts than the width means a small network, in which every node will be asked anyway.
    advance(seeds.length < width ? width : PARALLELISM);
  });
}
