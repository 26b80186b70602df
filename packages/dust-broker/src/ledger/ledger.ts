import { checkLimit, invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";
import type { Database } from "better-sqlite3";
import { openLedgerDatabase } from "./database.js";

/** One peer's standing at this node, in dust. `balance` is `granted + earned - spent`, and includes `held`. */
export interface Account {
  readonly peerId: string;
  readonly balance: number;
  readonly held: number;
  readonly granted: number;
  readonly earned: number;
  readonly spent: number;
}

/** Dust set aside for a request. Only the first call of either method counts. */
export interface Hold {
  readonly amount: number;
  /** Resolves once the charge is stored. */
  charge(): Promise<void>;
  release(): void;
}

/** In whole thousandths of dust, so that sums are exact. */
interface Row {
  readonly peer: string;
  granted: number;
  earned: number;
  spent: number;
  held: number;
  /** The part of `spent` that the next commit stores. */
  charging: number;
}

const UNITS_PER_DUST = 1000;
const MAX_CREDIT: Limit = { name: "MAX_CREDIT", max: 1e12, unit: "dust" };
/** No one is told what they earn, so a crash may forget this much of it. */
const EARNINGS_DELAY_MS = 250;

const toUnits = (dust: number): number => Math.floor(dust * UNITS_PER_DUST + 1e-6);
const balanceOf = ({ granted, earned, spent }: Row): number => granted + earned - spent;

/**
 * What each peer may spend at this node. Holds live only in memory, so a crash returns them all. Charges that
 * fall due together share one commit.
 */
export class Ledger {
  readonly #database: Database;
  readonly #store: (rows: readonly Row[]) => void;
  readonly #rows = new Map<string, Row>();
  readonly #unsaved = new Set<Row>();
  #commit: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** Without a path, the ledger lasts as long as the process. */
  constructor(path = ":memory:") {
    const database = openLedgerDatabase(path);
    const upsert = database.prepare(
      `INSERT INTO accounts VALUES (?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET granted = excluded.granted, earned = excluded.earned, spent = excluded.spent`,
    );
    const storeOne = ({ peer, granted, earned, spent }: Row) => void upsert.run(peer, granted, earned, spent);
    const storeMany = database.transaction((rows: readonly Row[]) => rows.forEach(storeOne));
    this.#database = database;
    this.#store = (rows) => (rows.length === 1 ? storeOne(rows[0]) : storeMany(rows));
    for (const row of database.prepare("SELECT *, 0 AS held, 0 AS charging FROM accounts").all() as Row[]) {
      this.#rows.set(row.peer, row);
    }
  }

  accounts(): Account[] {
    return [...this.#rows.keys()].map((peerId) => this.account(peerId));
  }

  /** A peer that the ledger has never heard of has nothing. */
  account(peerId: string): Account {
    const row = this.#rowOf(peerId);
    const [balance, held, granted, earned, spent] = [
      balanceOf(row),
      row.held,
      row.granted,
      row.earned,
      row.spent,
    ].map((units) => units / UNITS_PER_DUST);
    return { peerId, balance, held, granted, earned, spent };
  }

  /** The operator's gift. It is stored when this returns. */
  grant(peerId: string, dust: number): Account {
    if (!(toUnits(dust) > 0)) throw invalidArgument(`a grant must be at least 0.001 dust, not ${dust}`);
    const row = this.#rowOf(peerId);
    const granted = row.granted + toUnits(dust);
    checkLimit("the sum of a peer's grants", granted / UNITS_PER_DUST, MAX_CREDIT);
    this.#store([{ ...row, granted, spent: row.spent - row.charging }]);
    row.granted = granted;
    this.#rows.set(peerId, row);
    return this.account(peerId);
  }

  /** Credits a peer for work that this node has seen it do. */
  earn(peerId: string, dust: number): void {
    if (!(dust > 0) || !this.#database.open) return;
    const row = this.#rowOf(peerId);
    row.earned = Math.min(row.earned + toUnits(dust), MAX_CREDIT.max * UNITS_PER_DUST);
    this.#rows.set(peerId, row);
    this.#unsaved.add(row);
    // Earnings that cannot be stored stay unsaved, and go with the next commit.
    this.#timer ??= setTimeout(() => this.#commitSoon().catch(() => {}), EARNINGS_DELAY_MS).unref();
  }

  /** Sets aside as much of a bid as the peer has free. */
  hold(peerId: string, bid: number): Hold {
    const row = this.#rowOf(peerId);
    let units = bid > 0 ? Math.min(toUnits(bid), balanceOf(row) - row.held) : 0;
    row.held += units;
    const release = () => {
      row.held -= units;
      units = 0;
    };
    const charge = () => {
      if (units === 0) return Promise.resolve();
      row.spent += units;
      row.charging += units;
      release();
      this.#unsaved.add(row);
      return this.#commitSoon();
    };
    return { amount: units / UNITS_PER_DUST, charge, release };
  }

  close(): void {
    if (!this.#database.open) return;
    try {
      this.#save();
    } finally {
      this.#database.close();
    }
  }

  #rowOf(peer: string): Row {
    return this.#rows.get(peer) ?? { peer, granted: 0, earned: 0, spent: 0, held: 0, charging: 0 };
  }

  // The next tick comes after the promises of a whole batch have settled.
  #commitSoon(): Promise<void> {
    this.#commit ??= new Promise((resolve) => process.nextTick(resolve)).then(() => {
      this.#commit = undefined;
      this.#save();
    });
    return this.#commit;
  }

  #save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const rows = [...this.#unsaved];
    try {
      if (rows.length > 0) this.#store(rows);
      this.#unsaved.clear();
    } catch (cause) {
      for (const row of rows) row.spent -= row.charging;
      throw new PollenError("UNAVAILABLE", `the ledger cannot be written: ${messageOf(cause)}`, { cause });
    } finally {
      for (const row of rows) row.charging = 0;
    }
  }
}
