import { randomBytes } from "node:crypto";
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, PollenError } from "@pollen-ml/core";
import envPaths from "env-paths";

/** Where a running node can be reached from its own machine. */
export interface NodeRecord {
  readonly http: string;
  readonly grpc: string;
  readonly metrics: string;
  /** Present when inference needs one. */
  readonly token?: string;
  readonly dashboard: { readonly url: string; readonly token: string };
}

const RECORD_FILE = "node.json";
const OWNER_ONLY = 0o600;

/** The folder that holds all of a node's state. */
export class DataDirectory {
  readonly path: string;

  constructor(path: string = envPaths("pollen", { suffix: "" }).data) {
    this.path = resolve(path);
  }

  file(...names: string[]): string {
    return join(this.path, ...names);
  }

  /** Creates the folder and keeps other nodes out of it, until the returned function is called. */
  async claim(): Promise<() => void> {
    const { default: Database } = await import("better-sqlite3");
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
      accessSync(this.path, constants.W_OK);
      // The system drops SQLite's lock when the process dies, so a killed node leaves none behind.
      const lock = new Database(this.file("lock"), { timeout: 0 });
      lock.pragma("journal_mode = MEMORY");
      lock.exec("BEGIN EXCLUSIVE");
      rmSync(this.file(RECORD_FILE), { force: true });
      return () => {
        rmSync(this.file(RECORD_FILE), { force: true });
        lock.close();
      };
    } catch (cause) {
      const busy = (cause as { code?: string }).code === "SQLITE_BUSY";
      const reason = busy ? "another node is using it" : messageOf(cause);
      throw new PollenError(
        "FAILED_PRECONDITION",
        `cannot use ${this.path}: ${reason}; choose another with --data-dir`,
      );
    }
  }

  /** The secret in the file `name`, generated on first use. */
  secret(name: string): string {
    if (!existsSync(this.file(name))) this.writePrivate(name, `${randomBytes(32).toString("hex")}\n`);
    return readFileSync(this.file(name), "utf8").trim();
  }

  /** Readers see the old file or the new one, never a part. */
  writePrivate(name: string, text: string): void {
    const draft = this.file(`${name}.draft`);
    writeFileSync(draft, text, { mode: OWNER_ONLY, flush: true });
    renameSync(draft, this.file(name));
  }

  writeRecord(record: NodeRecord): void {
    this.writePrivate(RECORD_FILE, JSON.stringify(record));
  }

  readRecord(): NodeRecord {
    if (existsSync(this.file(RECORD_FILE))) return JSON.parse(readFileSync(this.file(RECORD_FILE), "utf8"));
    const message = `no node is running in ${this.path}; start one with 'pollen serve', or pass --data-dir or --url`;
    throw new PollenError("UNAVAILABLE", message);
  }
}
