import type { Database } from "better-sqlite3";

// The index holds runs of three characters. It narrows a search down, and the jobs it finds are then read.

/** A run that none of the newest jobs has is taken to be rare. */
const SAMPLED_JOBS = 16;
const MAX_RARE_RUNS = 3;
const MAX_RARE_MATCHES = 32;

/** With spaces between the characters, each one and each pair of them is such a run too. */
const spaced = (text: string) => ` ${[...text].join(" ")} `;

/** Removing a job computes this again, so a change to it needs a migration. */
export const indexedText = (text: string) => text + spaced(text);

/** The runs that a job must have to contain `word`. Every other one is enough. */
function runsOf(word: string): string[] {
  const letters = [...word];
  if (letters.length < 3) return [letters.length === 1 ? spaced(word) : letters.join(" ")];
  const last = letters.length - 3;
  return letters.flatMap((_, at) =>
    at === last || (at < last && at % 2 === 0) ? letters.slice(at, at + 3).join("") : [],
  );
}

const queryOf = (runs: readonly string[]) => runs.map((run) => `"${run.replaceAll('"', '""')}"`).join(" ");

/**
 * Returns the function that gives the index query for some words. Skipping through the list of a common
 * run is what takes longer as the history grows, so those are left out when rare ones narrow it enough.
 */
export function queryPlanner(database: Database): (words: readonly string[]) => string {
  const newest = database
    .prepare(`SELECT substr(search_text, 1, 1000) FROM jobs ORDER BY sequence DESC LIMIT ${SAMPLED_JOBS}`)
    .pluck();
  const tooMany = database.prepare(
    `SELECT 1 FROM search WHERE search MATCH ? LIMIT 1 OFFSET ${MAX_RARE_MATCHES}`,
  );
  return (words) => {
    const runs = [...new Set(words.flatMap(runsOf))];
    if (runs.length === 1) return queryOf(runs);
    const sample = newest.all().join("\n");
    const rare = runs.filter((run) => !sample.includes(run.replaceAll(" ", ""))).slice(-MAX_RARE_RUNS);
    const isEnough = rare.length > 0 && rare.length < runs.length && !tooMany.get(queryOf(rare));
    return queryOf(isEnough ? rare : runs);
  };
}
