import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { repositoryRoot } from "../support/paths.js";
import { installProject, packAll, readmeExamples, repositoryTool, run } from "./consumer.js";

const scratch = mkdtempSync(join(tmpdir(), "pollen-install-"));
const manifests = readdirSync(join(repositoryRoot, "packages")).map((folder) =>
  JSON.parse(readFileSync(join(repositoryRoot, "packages", folder, "package.json"), "utf8")),
);
const RESOLUTIONS = { nodenext: "nodenext", bundler: "preserve" };
let tarballs;

beforeAll(async () => {
  tarballs = await packAll(scratch);
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe.each(manifests)("$name, installed alone", ({ name, exports, peerDependencies = {} }) => {
  let tarball;
  let project;
  let examples;

  beforeAll(async () => {
    tarball = tarballs.find((packed) => packed.name === name).path;
    const dependencies = { [name]: `file:${tarball}`, ...peerDependencies, "@types/node": "^20" };
    project = await installProject(scratch, dependencies, tarballs);
    cpSync(join(repositoryRoot, "examples/models"), join(project, "examples/models"), { recursive: true });
    examples = readmeExamples(project, name);
  });
  afterAll(() => rmSync(project, { recursive: true, force: true }));

  it("passes publint and attw", async () => {
    expect(await run(project, repositoryTool("publint"), "run", tarball, "--strict")).toContain("All good");
    expect(await run(project, repositoryTool("attw"), tarball, "--profile=esm-only")).toContain("(ESM)");
  });

  it("brings its licence, and ONNX Runtime only as a peer", () => {
    expect(readFileSync(join(project, "node_modules", name, "LICENSE"), "utf8")).toContain("Apache License");
    expect(existsSync(join(project, "node_modules/onnxruntime-node"))).toBe(
      "onnxruntime-node" in peerDependencies,
    );
  });

  it.each(Object.entries(RESOLUTIONS))(
    "type-checks under %s resolution",
    async (moduleResolution, module) => {
      const entries = Object.keys(exports).map((path) => `export * as "${path}" from "${join(name, path)}";`);
      const files = [entries.join("\n"), ...examples].map((code, index) => {
        writeFileSync(join(project, `example-${index}.ts`), code);
        return `example-${index}.ts`;
      });
      const compilerOptions = {
        module,
        moduleResolution,
        target: "es2023",
        strict: true,
        noEmit: true,
        types: ["node"],
      };
      writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
      const report = await run(project, repositoryTool("tsc"), "--pretty", "false").catch(({ message }) => {
        if (!/error TS\d+/.test(message)) throw new Error(message);
        return message;
      });
      // Our declarations are checked too, so skipLibCheck is off. Those of other packages are not ours to mend.
      const ours = report
        .split("\n")
        .filter((line) => /error TS/.test(line) && !/^node_modules\/(?!@pollen-ml)/.test(line));
      expect(ours).toEqual([]);
    },
  );

  it("runs the examples of its README", async () => {
    expect(examples.length).toBeGreaterThan(0);
    for (const [index, code] of examples.entries()) {
      if (code.includes("install onnxruntime-node")) await run(project, "npm", "install", "onnxruntime-node");
      writeFileSync(join(project, `example-${index}.js`), transformSync(code, { loader: "ts" }).code);
      await run(project, process.execPath, `example-${index}.js`);
    }
  });
});
