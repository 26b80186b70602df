import { existsSync } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { ignoreMissing } from "../store/folders.js";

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

const patternsOf = (lines: string | string[]) =>
  ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
const nameIn = (folder: string, path: string) => relative(folder, path).replaceAll(sep, "/");

async function rulesIn(folder: string): Promise<Rules[]> {
  const files = await Promise.all(
    IGNORE_FILES.map((name) => readFile(join(folder, name)).catch(ignoreMissing)),
  );
  return files.flatMap((file) =>
    file ? { folder, patterns: patternsOf(new TextDecoder().decode(file)) } : [],
  );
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
async function inheritedRules(root: string): Promise<Rules[]> {
  const rules: Rules[] = [];
  for (let folder = root; !existsSync(join(folder, ".git")); ) {
    if (folder === dirname(folder)) return [];
    folder = dirname(folder);
    rules.unshift(...(await rulesIn(folder)));
  }
  return rules.filter((inherited) => !isIgnored([inherited], root, true));
}

/** The files to upload, in a fixed order. Links are followed, as Ray follows them. */
export async function projectFiles(
  project: string,
  excludes: readonly string[] = [],
): Promise<ProjectFile[]> {
  const root = await realpath(project);
  const excluded: Rules = { folder: root, patterns: patternsOf([...ALWAYS_EXCLUDED, ...excludes]) };
  const files: ProjectFile[] = [];

  async function walk(folder: string, outerRules: Rules[], ancestors: string[]): Promise<void> {
    const real = await realpath(folder);
    if (ancestors.includes(real)) return;
    const rules = [...outerRules, ...(await rulesIn(folder))];
    const names = (await readdir(folder)).sort();
    if (names.length === 0 && folder !== root) {
      files.push({ path: folder, name: `${nameIn(root, folder)}/`, bytes: 0, executable: false });
    }
    for (const name of names) {
      const path = join(folder, name);
      const entry = await stat(path).catch(ignoreMissing);
      if (!entry || isIgnored([...rules, excluded], path, entry.isDirectory())) continue;
      if (entry.isDirectory()) await walk(path, rules, [...ancestors, real]);
      if (entry.isFile())
        files.push({ path, name: nameIn(root, path), bytes: entry.size, executable: !!(entry.mode & 0o100) });
    }
  }

  await walk(root, await inheritedRules(root), []);
  return files;
}
