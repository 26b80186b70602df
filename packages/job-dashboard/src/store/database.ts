import { closeSync, openSync } from "node:fs";
import { migrate, PollenError } from "@pollen-ml/core";
import Database from "better-sqlite3";
import { indexedText } from "./search-index.js";

/** Entry N brings a database from version N to N + 1. Add to the end; never edit one. */
const MIGRATIONS = [
  `CREATE TABLE jobs (
     sequence INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     status TEXT NOT NULL,
     ended_at INTEGER,
     unsettled INTEGER NOT NULL,
     search_text TEXT NOT NULL,
     record TEXT NOT NULL
   ) STRICT;
   CREATE INDEX jobs_by_status ON jobs (status);
   CREATE INDEX jobs_by_end ON jobs (ended_at) WHERE NOT unsettled;
   CREATE INDEX unsettled_jobs ON jobs (sequence) WHERE unsettled;

   CREATE TABLE counts (status TEXT PRIMARY KEY, jobs INTEGER NOT NULL) STRICT, WITHOUT ROWID;
   INSERT INTO counts VALUES ('PENDING', 0), ('RUNNING', 0), ('SUCCEEDED', 0), ('FAILED', 0), ('STOPPED', 0);

   CREATE VIRTUAL TABLE search USING fts5 (
     text, content = '', columnsize = 0, detail = none, tokenize = 'trigram case_sensitive 1'
   );
   -- A search skips through the lists of common runs, and reads a whole page at each stop.
   INSERT INTO search (search, rank) VALUES ('pgsz', 256);

   CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
     UPDATE counts SET jobs = jobs + 1 WHERE status = new.status;
     INSERT INTO search (rowid, text) VALUES (new.sequence, indexed_text(new.search_text));
   END;
   CREATE TRIGGER job_changed AFTER UPDATE OF status ON jobs WHEN old.status != new.status BEGIN
     UPDATE counts SET jobs = jobs - 1 WHERE status = old.status;
     UPDATE counts SET jobs = jobs + 1 WHERE status = new.status;
   END;
   CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
     UPDATE counts SET jobs = jobs - 1 WHERE status = old.status;
     INSERT INTO search (search, rowid, text) VALUES ('delete', old.sequence, indexed_text(old.search_text));
   END;`,
];

/** Opens and migrates the database, and keeps every other process out of it. */
export function openDatabase(path: string): Database.Database {
  createPrivately(path);
  const database = new Database(path, { timeout: 0 });
  try {
    database.function("indexed_text", indexedText);
    database.pragma("locking_mode = EXCLUSIVE");
    database.pragma("journal_mode = WAL");
    database.pragma("synchronous = NORMAL");
    migrate(database, MIGRATIONS);
    return database;
  } catch (error) {
    database.close();
    if ((error as { code?: string }).code !== "SQLITE_BUSY") throw error;
    throw new PollenError("UNAVAILABLE", `${path} is in use by another job manager`, { cause: error });
  }
}

/** Jobs carry secrets. An existing file is left unopened: closing it would drop this process's locks on it. */
function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
