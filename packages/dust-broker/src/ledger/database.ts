import { messageOf, migrate, PollenError } from "@pollen-ml/core";
import Database from "better-sqlite3";

/** Entry N brings a ledger from format N to N + 1. Add to the end; never edit one. */
const MIGRATIONS = [
  `CREATE TABLE accounts (
     peer TEXT PRIMARY KEY,
     granted INTEGER NOT NULL,
     earned INTEGER NOT NULL,
     spent INTEGER NOT NULL,
     CHECK (spent <= granted + earned)
   ) STRICT, WITHOUT ROWID`,
];

/** Balances are kept in memory too, so no other process may write: the lock is held until `close`. */
export function openLedgerDatabase(path: string): Database.Database {
  let database: Database.Database | undefined;
  try {
    database = new Database(path, { timeout: 0 });
    // Each commit writes a whole page, and an account is some 70 bytes.
    database.pragma("page_size = 1024");
    database.pragma("locking_mode = EXCLUSIVE");
    database.pragma("journal_mode = WAL");
    database.pragma("synchronous = NORMAL");
    database.pragma("wal_autocheckpoint = 16384");
    migrate(database, MIGRATIONS);
    return database;
  } catch (cause) {
    database?.close();
    const inUse = (cause as { code?: string }).code === "SQLITE_BUSY";
    const reason = inUse ? "another process is using it" : messageOf(cause);
    throw new PollenError("FAILED_PRECONDITION", `cannot open the ledger ${path}: ${reason}`, { cause });
  }
}
