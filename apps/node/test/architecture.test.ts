import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";

const root = new URL("../../../", import.meta.url);
const read = (path) => readFileSync(new URL(path, root), "utf8");
const OPEN_TO_ALL = ["core", "http-guard"];

function importedPackages(folder) {
  const files = readdirSync(new URL(`packages/${folder}/src`, root), { recursive: true });
  const source = files
    .filter((file) => file.endsWith(".ts"))
    .map((file) => read(`packages/${folder}/src/${file}`));
  const names = [...source.join("\n").matchAll(/(?:from |import\()"@pollen-ml\/([\w-]+)/g)].map(
    ([, name]) => name,
  );
  return [...new Set(names)].filter((name) => !OPEN_TO_ALL.includes(name)).sort();
}

it.each(readdirSync(new URL("packages", root)))("%s imports what docs/architecture.md says", (folder) => {
  const row = read("docs/architecture.md")
    .split("\n")
    .find((line) => line.startsWith(`| [\`${folder}\`]`));
  const allowed = [...row.split("|")[3].matchAll(/`(.*?)`/g)].map(([, name]) => name);
  expect(importedPackages(folder)).toEqual(allowed.sort());
});
