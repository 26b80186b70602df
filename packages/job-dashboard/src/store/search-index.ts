// The index holds runs of three characters. It narrows a search down, and the jobs it finds are then read.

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

export function indexQuery(words: readonly string[]): string {
  return Array.from(new Set(words.flatMap(runsOf)), (run) => `"${run.replaceAll('"', '""')}"`).join(" ");
}
