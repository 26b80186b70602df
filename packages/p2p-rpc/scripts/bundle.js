// Replaces the compiled entry point with a bundle. libp2p is some 700 modules, and loading them one by one
// takes more than half of a peer's start-up time.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ["src/index.ts"],
  outfile: "dist/index.js",
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20",
  metafile: true,
  // Shared with other packages, or loaded only when used.
  external: ["@pollen-ml/*", "protobufjs", "ws", "@libp2p/tls"],
  banner: {
    js: 'import { createRequire } from "node:module";\nconst require = createRequire(import.meta.url);',
  },
});

function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  return [
    `${name} ${version} (${license})`,
    ...files.map((file) => readFileSync(join(folder, file), "utf8")),
  ].join("\n\n");
}

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const notices = new Set(folders.map((folder) => notice(join(root, folder))));
writeFileSync(join(root, "dist/THIRD-PARTY-NOTICES.txt"), [...notices].sort().join("\n\n---\n\n"));
