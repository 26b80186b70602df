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

/** Disjoint samples of one text: the first warms a tokenizer up, and the second is timed. */
export interface Corpus {
  readonly warm: string[];
  readonly timed: string[];
}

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

/** The path of a `Corpus`, with one text on each line as JSON. Every fourth document is for warming up. */
export function corpusPath(text: TextName, shape: Shape): string {
  const path = join(workFolder, `${text}-${shape}.jsonl`);
  if (existsSync(path)) return path;
  const documents = documentsOf(Buffer.concat(SOURCES[text]()));
  const sample = (isWarm: boolean) =>
    documents
      .filter((_, index) => (index % 4 === 0) === isWarm)
      .flatMap((document) => (shape === "documents" ? document : sentencesOf(document, text)))
      .map((item) => JSON.stringify(item))
      .join("\n");
  writeFileSync(path, `${sample(true)}\n\n${sample(false)}`);
  return path;
}
