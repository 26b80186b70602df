import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, expect, it } from "vitest";
import { repositoryRoot } from "../support/paths.js";
import { startPollen } from "../support/pollen.js";
import { installProject, packAll, repositoryTool, run } from "./consumer.js";

const scratch = mkdtempSync(join(tmpdir(), "pollen-install-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Uses the ONNX worker, the protos, the job supervisor and the page, each from where it was installed. */
async function expectWorkingNode(project) {
  const command = join(project, "node_modules/.bin/pollen");
  const node = await startPollen([join(repositoryRoot, "examples/models")], { command });
  const pollen = (...args) => run(project, command, ...args);
  try {
    const outputs = await pollen("infer", "--url", `grpc://${node.grpc}`, "add_sub", "a=[1,2]", "b=[3,5]");
    expect(JSON.parse(outputs)).toEqual({ add: [4, 7], sub: [-2, -3] });
    const log = await pollen(
      "job",
      "submit",
      "--data-dir",
      node.dataDir,
      "--follow",
      "--",
      "expr",
      "600",
      "+",
      "54",
    );
    expect(log).toContain("654");

    const [, dashboard] = node.service.output.match(/jobs +(\S+)/);
    const [, script] = (await (await fetch(dashboard)).text()).match(/<script[^>]* src="([^"]+)"/);
    expect((await fetch(new URL(script, dashboard))).headers.get("content-type")).toContain("javascript");
  } finally {
    await node.stop();
  }
}

it("serves a model when installed from tarballs", { timeout: 900_000 }, async () => {
  const tarballs = await packAll(scratch);
  const { name, path } = tarballs.find((tarball) => tarball.name === "@pollen-ml/node");
  expect(await run(scratch, repositoryTool("publint"), "run", path, "--strict")).toContain("All good");
  await expectWorkingNode(await installProject(scratch, { [name]: `file:${path}` }, tarballs));
});

it("serves a model when installed from a git URL", { timeout: 900_000 }, async () => {
  await expectWorkingNode(await installProject(scratch, { pollen: `git+${pathToFileURL(repositoryRoot)}` }));
});
