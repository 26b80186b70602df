import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { cacheDirectory, dataPath } from "../../support/paths.js";

export const workFolder = join(cacheDirectory, "tokenizer-benchmarks");
export const TEXTS = ["english", "code", "cjk"] as const;
export const SHAPES = ["documents", "sentences"] as const;
export type TextName = (typeof TEXTS)[number];
export type Shape = (typeof SHAPES)[number];

const DOCUMENT_BYTES = 4096;

/** Unpacks a Debian package without installing it, and reads its files of one kind. */
function debianFiles(name: string, ending: string): Buffer[] {
  const folder = join(workFolder, name);
  if (!existsSync(folder)) {
    const cwd = `${folder}.download`;
    mkdirSync(cwd, { recursive: true });
    execFileSync("sh", ["-c", 'apt-get download "$0" && dpkg -x ./*.deb files', name], {
      cwd,
      stdio: "pipe",
    });
    renameSync(join(cwd, "files"), folder);
    rmSync(cwd, { recursive: true });
  }
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => entry.isFile() && entry.name.endsWith(ending))
    .map((entry) => join(entry.parentPath, entry.name));
  return paths.sort().map((path) => readFileSync(path));
}

const SOURCES: Record<TextName, () => Buffer[]> = {
  english: () => debianFiles("python3.11-doc", ".rst.txt"),
  code: () => debianFiles("libpython3.11-stdlib", ".py"),
  cjk: () => [
    readFileSync(dataPath("text", "wagahai.txt")),
    ...["ja", "zh-cn"].map((language) =>
      gunzipSync(debianFiles(`debian-reference-${language}`, `.${language}.txt.gz`)[0]),
    ),
  ],
};

function documentsOf(bytes: Buffer): string[] {
  const documents: string[] = [];
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    end = Math.min(start + DOCUMENT_BYTES, bytes.length);
    while ((bytes[end] & 0xc0) === 0x80) end++;
    documents.push(bytes.toString("utf8", start, end));
  }
  return documents;
}

/** Sentences of prose, and lines of code. */
function sentencesOf(document: string, text: TextName): string[] {
  const parts = text === "code" ? document.split("\n") : document.split(/\n\n|(?<=[.?!])\s+|(?<=。)/);
  return parts
    .map((part) => (text === "code" ? part : part.trim()))
    .filter((part) => part.length >= 10 && part.length <= 400);
}

/**
 * The path of two lists of texts as JSON: every fourth document, to warm a tokenizer up, and the others, to be
 * timed. With `megabytes`, both are thinned evenly to about that much in all.
 */
export function corpusPath(text: TextName, shape: Shape, megabytes?: number): string {
  const path = join(workFolder, `${text}-${shape}-${megabytes ?? "all"}.json`);
  if (existsSync(path)) return path;
  const all = documentsOf(Buffer.concat(SOURCES[text]()));
  const every = megabytes ? Math.ceil((all.length * DOCUMENT_BYTES) / (megabytes * 1e6)) : 1;
  const documents = all.filter((_, index) => index % every === 0);
  const sample = (isWarm: boolean) =>
    documents
      .filter((_, index) => (index % 4 === 0) === isWarm)
      .flatMap((document) => (shape === "documents" ? document : sentencesOf(document, text)));
  writeFileSync(path, JSON.stringify([sample(true), sample(false)]));
  return path;
}
