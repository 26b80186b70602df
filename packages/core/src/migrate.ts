import { PollenError } from "./errors.js";

/** What this needs of a better-sqlite3 database. */
interface Database {
  readonly name: string;
  pragma(source: string, options?: { simple: boolean }): unknown;
  exec(source: string): unknown;
  transaction(work: () => void): { exclusive(): void };
}

/** Applies, all or none, the migrations that a database lacks. Their count is its format. A newer one is refused. */
export function migrate(database: Database, migrations: readonly string[]): void {
  database
    .transaction(() => {
      const format = database.pragma("user_version", { simple: true }) as number;
      if (format > migrations.length)
        throw new PollenError(
          "FAILED_PRECONDITION",
          `${database.name} was written by a newer Pollen (format ${format})`,
        );
      for (const migration of migrations.slice(format)) database.exec(migration);
      if (format < migrations.length) database.pragma(`user_version = ${migrations.length}`);
    })
    .exclusive();
}
