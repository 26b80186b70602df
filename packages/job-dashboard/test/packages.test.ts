import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import tar from "tar-stream";
import { describe, expect, it } from "vitest";
import { projectFiles } from "../src/client/project-files.js";
import { writeZip } from "../src/client/zip.js";
import { BuildCache } from "../src/executors/local/build-cache.js";
import { eventually, openManager, openServer, scratch, withoutBanner, zip } from "./harness.js";

async function tarball(...entries) {
  const pack = tar.pack();
  for (const [header, content] of entries) pack.entry(header, content);
  pack.finalize();
  return gzipSync(await buffer(pack));
}

const deepFiles = (length, depth) =>
  Array.from({ length }, (_, index) => [{ name: `${index}/${"a/".repeat(depth)}file` }, ""]);

const replace = (bytes, from, to) => Buffer.from(bytes.toString("latin1").replaceAll(from, to), "latin1");

function claimingSize(archive, bytes) {
  archive.writeUInt32LE(bytes, archive.indexOf("PK\x01\x02", 0, "latin1") + 24);
  return archive;
}

describe("an uploaded folder", () => {
  const names = async (folder, excludes) => (await projectFiles(folder, excludes)).map(({ name }) => name);

  it("holds what git would track", async () => {
    const files = [
      "a.py",
      "a.log",
      "keep.log",
      "A.LOG",
      "build/x",
      "src/build",
      "src/b.tmp",
      "src/b.log",
      "src/.env",
      "c.tmp",
    ];
    const folder = scratch({
      ...Object.fromEntries(files.map((name) => [name, ""])),
      ".gitignore": "\uFEFF*.log\r\n!keep.log\r\n\r\n# note\r\nbuild/\r\n.env\r\n",
      "src/.gitignore": "*.tmp\n!b.log\n",
    });
    const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8" });
    git(folder, "init", "--quiet");
    for (const project of [folder, join(folder, "src")]) {
      const tracked = git(project, "ls-files", "--others", "--exclude-per-directory=.gitignore")
        .trim()
        .split("\n");
      expect((await names(project)).sort()).toEqual(tracked.sort());
    }
    expect(await names(join(folder, "build"))).toEqual(["x"]);
  });

  it("leaves out excludes, environments and link loops", async () => {
    const folder = scratch({ a: "", "data/big": "", ".venv/x": "", ".rayignore": "/c\r/b", b: "" });
    symlinkSync(folder, join(folder, "loop"));
    symlinkSync("/nowhere", join(folder, "dangling"));
    expect(await names(folder, ["data"])).toEqual([".rayignore", "a"]);
  });

  it("is each job's own, is sent once, and leaves only what the job wrote", async () => {
    const { client, manager } = await openServer();
    const working_dir = scratch({
      "run.sh": "cat data/é.txt; echo changed > data/é.txt; echo $PYTHONPATH",
      "data/é.txt": "fresh\n",
    });
    chmodSync(join(working_dir, "run.sh"), 0o755);
    const module = join(scratch({ "tools/__init__.py": "" }), "tools");
    const uploads = [];
    for (let round = 0; round < 2; round++) {
      const job = { entrypoint: "./run.sh", runtimeEnv: { working_dir, py_modules: [module] } };
      const id = await client.submitJob(job, { onProgress: () => uploads.push(round) });
      await client.waitUntilFinished(id);
      const [content, pythonPath] = withoutBanner(await client.getJobLogs(id)).split("\n");
      const [modules, work] = pythonPath.split(":");
      expect([content, existsSync(join(modules, "tools/__init__.py"))]).toEqual(["fresh", true]);
      await eventually(() => expect(readdirSync(work, { recursive: true })).toEqual(["data", "data/é.txt"]));
    }
    expect(new Set(uploads)).toEqual(new Set([0]));
    expect(readdirSync(manager.packages.folder)).toHaveLength(2);
  });

  it("arrives whole, with files of every size, whether or not they shrink", async () => {
    const { client, manager } = await openServer();
    const small = Array.from({ length: 200 }, (_, index) => [`${index % 3}/${index}`, "é".repeat(index)]);
    const large = { weights: randomBytes(3e6), "data.csv": "1,2,3\n".repeat(2e6) };
    const working_dir = scratch({ ...Object.fromEntries(small), ...large });
    mkdirSync(join(working_dir, "empty"));
    const id = await client.submitJob({
      entrypoint: `diff -r . ${working_dir}`,
      runtimeEnv: { working_dir },
    });
    expect(await client.waitUntilFinished(id)).toMatchObject({ status: "SUCCEEDED" });
    const [name] = readdirSync(manager.packages.folder);
    expect(statSync(join(manager.packages.folder, name)).size).toBeLessThan(4e6);
  });

  it("fails to pack when a file has gone", async () => {
    const folder = scratch({ a: "a", b: "b".repeat(1e6) });
    const files = await projectFiles(folder);
    for (const name of ["b", "a"]) {
      rmSync(join(folder, name));
      await expect(writeZip(join(scratch(), "a.zip"), files)).rejects.toThrow(join(folder, name));
    }
  });

  it("names its largest files when it is too large", async () => {
    const { client } = await openServer({ maxPackageBytes: 1000 });
    const working_dir = scratch({
      "weights.bin": readFileSync(process.execPath).subarray(0, 8e6),
      "a.py": "",
    });
    const submitted = client.submitJob({ entrypoint: "true", runtimeEnv: { working_dir } });
    await expect(submitted).rejects.toThrow(/maxPackageBytes.*weights.bin/);
  });
});

describe("an archive", () => {
  it("may be a tarball", async () => {
    const { client } = await openServer();
    const archive = await tarball(
      [{ name: "./", type: "directory" }],
      [{ name: "./a/b" }, "from tar"],
      [{ name: "c" }, "!"],
    );
    const working_dir = join(scratch({ "code.tar.gz": archive }), "code.tar.gz");
    const id = await client.submitJob({ entrypoint: "cat a/b c", runtimeEnv: { working_dir } });
    await client.waitUntilFinished(id);
    expect(withoutBanner(await client.getJobLogs(id))).toBe("from tar!");
  });

  it.each([
    [
      "a parent path",
      "a.zip",
      async () => replace(await zip({ "xx/out": "" }), "xx/", "../"),
      400,
      /\.\.\/out/,
    ],
    [
      "an absolute path",
      "a.zip",
      async () => replace(await zip({ "xtmp/out": "" }), "xtmp", "/tmp"),
      400,
      /\/tmp\/out/,
    ],
    [
      "a link",
      "a.zip",
      () => zip({ link: "/tmp" }, { mode: 0o120777 }),
      400,
      /'link' in the package is a link/,
    ],
    ["a huge size", "a.zip", async () => claimingSize(await zip({ a: "aaaa" }), 2e9), 413, /unpacked size/],
    ["too many folders", "a.tgz", () => tarball(...deepFiles(2100, 100)), 413, /entries of a package/],
    ["a parent path", "a.tgz", () => tarball([{ name: "a/../../out" }, ""]), 400, /leads out/],
    ["a link", "a.tgz", () => tarball([{ name: "l", type: "symlink", linkname: "/tmp" }]), 400, /is a link/],
    ["other content", "a.zip", () => "not a zip", 400, /not a valid archive/],
    ["other content", "a.tgz", () => "not gzip", 400, /not a valid archive/],
    ["a path for a name", "..%2Fa.zip", () => zip({ a: "" }), 400, /is not the name of/],
  ])("is refused for %s in %s", async (_, name, make, status, message) => {
    const { call, manager } = await openServer();
    const reply = await call("PUT", `/api/packages/gcs/${name}`, await make());
    expect([reply.status, reply.body]).toEqual([status, expect.stringMatching(message)]);
    expect((await call("GET", `/api/packages/gcs/${name}`)).status).toBe(404);
    expect(existsSync(manager.packages.folder) ? readdirSync(manager.packages.folder) : []).toEqual([]);
  });

  it("that a crash cut short is gone after the restart", async () => {
    const dataDirectory = scratch({ "packages/.draft-1.a.zip": "half", "packages/b.zip": "whole" });
    expect(readdirSync(openManager({ dataDirectory }).manager.packages.folder)).toEqual(["b.zip"]);
  });

  it.each([
    [1000, 10],
    [2e7, 10],
    [2e7, 1e6],
  ])("with a file of %i bytes cannot expand past the %i that it claims", async (bytes, claimed) => {
    const { manager, run } = openManager();
    await manager.packages.put("a.zip", [claimingSize(await zip({ a: Buffer.alloc(bytes) }), claimed)]);
    const job = await run("true", { runtime_env: { working_dir: "gcs://a.zip" } });
    expect(job).toMatchObject({
      error_type: "RUNTIME_ENV_SETUP_FAILURE",
      message: expect.stringMatching(/'a' cannot be unpacked: .* bytes/),
    });
    expect(readdirSync(manager.log(job.id).folder)).toEqual(["outputs"]);
  });

  it("with a damaged file that cannot be written either fails only its job", async () => {
    const { manager, run } = openManager();
    const archive = await zip({ "a/b": "", a: Buffer.alloc(2e7) });
    const header = archive.lastIndexOf("PK\x03\x04", undefined, "latin1");
    const dataStart = header + 30 + archive.readUInt16LE(header + 26) + archive.readUInt16LE(header + 28);
    await manager.packages.put("a.zip", [archive.fill(0xff, dataStart, dataStart + 8)]);
    const job = await run("true", { runtime_env: { working_dir: "gcs://a.zip" } });
    expect(job.message).toMatch(/'a' cannot be unpacked/);
    expect(await run("true")).toMatchObject({ status: "SUCCEEDED" });
  });
});

describe("runtime_env", () => {
  it.each([
    [{ conda: "base" }, /'conda' cannot be honoured/],
    [{ image_uri: "x", made_up: 1 }, /'image_uri', 'made_up'/],
    [{ pip: { packages: ["a"], python: "3" } }, /'pip.python'/],
    [{ working_dir: "s3://bucket/a.zip" }, /working_dir must be an uploaded package/],
    [{ working_dir: "/etc" }, /working_dir must be an uploaded package/],
    [{ py_modules: ["gcs://absent.zip"] }, /gcs:\/\/absent.zip of py_modules has not been uploaded/],
  ])("fails the job by name for %j", async (runtime_env, message) => {
    const job = await openManager().run("echo ran", { runtime_env });
    expect(job).toMatchObject({ status: "FAILED", error_type: "RUNTIME_ENV_SETUP_FAILURE", output: "" });
    expect(job.message).toMatch(message);
  });

  it("gives up a setup that is stopped or takes too long", async () => {
    const python = join(scratch({ python: "#!/bin/sh\nsleep 600" }), "python");
    chmodSync(python, 0o755);
    const { run, submit, manager } = openManager({ local: { python } });
    const slow = await run("true", { runtime_env: { pip: ["a"], config: { setup_timeout_seconds: 0.1 } } });
    expect(slow.message).toMatch(/setup_timeout_seconds/);
    await submit("a", "true", { runtime_env: { pip: ["a"] } });
    await eventually(() => expect(manager.get("a").message).toMatch(/being set up/));
    manager.stop("a");
    expect((await manager.waitUntilFinished("a")).status).toBe("STOPPED");
  });

  it("builds an environment once, also across restarts, and keeps no failed build", async () => {
    const folder = scratch();
    const { signal } = new AbortController();
    let builds = 0;
    const get = (cache, build = async () => void builds++) => cache.get("key", signal, build);
    const cache = new BuildCache(folder);
    await expect(get(cache, () => Promise.reject(new Error("no")))).rejects.toThrow("no");
    const [first, second] = await Promise.all([get(cache), get(cache)]);
    expect([second, await get(new BuildCache(folder)), builds]).toEqual([first, first, 1]);
  });
});
