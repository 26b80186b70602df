import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { shareTurn } from "../small-files.js";

/** What Ray leaves out too. */
const ALWAYS_EXCLUDED = [".git", ".venv", "venv", "__pycache__"];
const IGNORE_FILES = [".gitignore", ".rayignore"];

export interface ProjectFile {
  readonly path: string;
  /** Relative to the project, with forward slashes. Ends in one for an empty folder. */
  readonly name: string;
  readonly bytes: number;
  readonly executable: boolean;
}

interface Rules {
  readonly folder: string;
  readonly patterns: Ignore;
}

const patternsOf = (lines: string[]) => ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
const nameIn = (folder: string, path: string) =>
  path.slice(folder.length).replaceAll(sep, "/").replace(/^\//, "");

function rulesIn(folder: string): Rules[] {
  return IGNORE_FILES.map((name) => join(folder, name))
    .filter(existsSync)
    .map((path) => ({
      folder,
      patterns: patternsOf(new TextDecoder().decode(readFileSync(path)).split(/[\r\n]/)),
    }));
}

/** As in git, the last rule that speaks of a path decides. */
function isIgnored(rules: readonly Rules[], path: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of rules.toReversed()) {
    const { ignored, unignored } = patterns.test(nameIn(folder, path) + (isFolder ? "/" : ""));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules from the top of the repository down to `root`, unless they would leave out `root` itself. */
function inheritedRules(root: string): Rules[] {
  const rules: Rules[] = [];
  for (let folder = root; !existsSync(join(folder, ".git")); ) {
    if (folder === dirname(folder)) return [];
    folder = dirname(folder);
    rules.unshift(...rulesIn(folder));
  }
  return rules.filter((inherited) => !isIgnored([inherited], root, true));
}

/** The files to upload, in a fixed order. Links are followed, as Ray follows them. */
export async function projectFiles(
  project: string,
  excludes: readonly string[] = [],
): Promise<ProjectFile[]> {
  const root = realpathSync.native(project);
  const excluded: Rules = { folder: root, patterns: patternsOf([...ALWAYS_EXCLUDED, ...excludes]) };
  const files: ProjectFile[] = [];

  async function walk(folder: string, outerRules: Rules[], ancestors: string[]): Promise<void> {
    const real = realpathSync.native(folder);
    if (ancestors.includes(real)) return;
    const rules = [...outerRules, ...rulesIn(folder)];
    const names = readdirSync(folder).sort();
    if (names.length === 0 && folder !== root) {
      files.push({ path: folder, name: `${nameIn(root, folder)}/`, bytes: 0, executable: false });
    }
    for (const name of names) {
      const path = join(folder, name);
      await shareTurn();
      const entry = statSync(path, { throwIfNoEntry: false });
      if (!entry || isIgnored([...rules, excluded], path, entry.isDirectory())) continue;
      if (entry.isDirectory()) await walk(path, rules, [...ancestors, real]);
      if (entry.isFile())
        files.push({ path, name: nameIn(root, path), bytes: entry.size, executable: !!(entry.mode & 0o100) });
    }
  }

  await walk(root, inheritedRules(root), []);
  return files;
}
