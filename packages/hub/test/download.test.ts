import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { downloadFile, openRepository } from "../src/index.js";
import { mockHub } from "./mock-hub.js";

const WEIGHTS = randomBytes(300_000);
const FIRST_PART = 100_000;

async function download(hub, options) {
  const path = await downloadFile("org/model", "weights", { ...hub.options, ...options });
  expect((await readFile(path)).equals(WEIGHTS)).toBe(true);
}

/** A hub whose first download stops after its first part. `hub.stalled` is that response. */
async function stallingHub() {
  const hub = await mockHub({ weights: WEIGHTS });
  hub.intercept = ({ url }, response) => {
    if (!url.includes("/resolve/") || hub.stalled) return false;
    hub.stalled = response.writeHead(200, { "content-length": WEIGHTS.length });
    response.write(WEIGHTS.subarray(0, FIRST_PART));
    return true;
  };
  return hub;
}

async function interrupt(hub) {
  const controller = new AbortController();
  const onProgress = ({ receivedBytes }) => receivedBytes === FIRST_PART && controller.abort();
  await expect(download(hub, { onProgress, signal: controller.signal })).rejects.toMatchObject({
    code: "CANCELLED",
  });
}

/** Resolves once another process has the first part on disk. */
async function startOtherProcess(hub) {
  const script = `
    import { downloadFile } from "@pollen-ml/hub";
    const onProgress = ({ receivedBytes }) => receivedBytes === ${FIRST_PART} && console.log("stalled");
    await downloadFile("org/model", "weights", { ...${JSON.stringify(hub.options)}, onProgress });`;
  const child = execFile(process.execPath, ["--input-type=module", "-e", script], {
    cwd: import.meta.dirname,
  });
  onTestFinished(() => child.kill());
  const exit = once(child, "exit");
  await once(child.stdout, "data");
  return { child, exit };
}

const ranges = (hub) => hub.downloads().map(({ headers }) => headers.range);

test("a dropped connection resumes within the call, and progress only rises", async () => {
  const hub = await stallingHub();
  const seen = [];
  const onProgress = (progress) => {
    if (progress.receivedBytes === FIRST_PART) hub.stalled.destroy();
    seen.push(progress);
  };
  await download(hub, { onProgress });
  expect(ranges(hub)).toEqual([undefined, `bytes=${FIRST_PART}-`]);
  expect(seen).toEqual(seen.toSorted((a, b) => a.receivedBytes - b.receivedBytes));
  expect(seen.at(-1)).toEqual({
    id: "org/model",
    path: "weights",
    receivedBytes: 300_000,
    totalBytes: 300_000,
  });
});

test("resuming works against a server that ignores ranges", async () => {
  const hub = await stallingHub();
  await interrupt(hub);
  hub.intercept = (_, response) => response.end(WEIGHTS);
  await download(hub);
  expect(hub.downloads()).toHaveLength(2);
});

test("a damaged partial file is replaced", async () => {
  const hub = await stallingHub();
  await interrupt(hub);
  const [partial] = await readdir(join(hub.folder, "blobs"));
  await writeFile(join(hub.folder, "blobs", partial), "junk");
  await download(hub);
  expect(ranges(hub)).toEqual([undefined, "bytes=4-", undefined]);
});

test.each([["weights"], ["small"]])("%s with the wrong hash never enters the cache", async (path) => {
  const hub = await mockHub({ weights: WEIGHTS, small: "abc" });
  hub.intercept = ({ url }, response) =>
    url.includes("/resolve/") && response.end(Buffer.alloc(WEIGHTS.length));
  await expect(downloadFile("org/model", path, hub.options)).rejects.toMatchObject({ code: "DATA_LOSS" });
  expect(await readdir(join(hub.folder, "blobs"))).toEqual([]);
});

test("parts of a file are read over kept connections", async () => {
  const hub = await mockHub({ weights: WEIGHTS });
  const { read } = (await openRepository("org/model", hub.options)).remote("weights");
  for (let end = WEIGHTS.length; end > 0; end -= 30_000)
    expect(WEIGHTS.subarray(end - 100, end).equals(await read(end - 100, 100))).toBe(true);
  expect(new Set(hub.downloads().map(({ socket }) => socket)).size).toBeLessThan(5);
  expect(await read(5, 0)).toHaveLength(0);
  await expect(read(WEIGHTS.length - 1, 2)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test.each([
  [206, { "content-range": "bytes 0-99/300000" }, "DATA_LOSS"],
  [206, { "content-range": "bytes 100-199/200000" }, "DATA_LOSS"],
  [206, {}, "DATA_LOSS"],
  [200, {}, "UNSUPPORTED"],
])("a part that comes as %i with %j is refused, and its reply dropped", async (status, headers, code) => {
  const hub = await mockHub({ weights: WEIGHTS });
  const { read } = (await openRepository("org/model", hub.options)).remote("weights");
  let dropped: Promise<unknown>;
  hub.intercept = (_, response) => {
    dropped = once(response, "close");
    response.writeHead(status, headers).write(WEIGHTS.subarray(0, 100));
    return true;
  };
  await expect(read(100, 100)).rejects.toMatchObject({ code });
  await dropped;
});

test("many reads share a signal without a warning", async () => {
  const hub = await mockHub({ weights: WEIGHTS });
  const { signal } = new AbortController();
  const { read } = (await openRepository("org/model", { ...hub.options, signal })).remote("weights");
  const warn = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warn.mockRestore());
  await read(0, 1);
  await Promise.all(Array.from({ length: 30 }, (_, offset) => read(offset, 1)));
  expect(warn).not.toHaveBeenCalled();
});

test("a failing hub is tried three times", async () => {
  const hub = await mockHub({ weights: WEIGHTS });
  hub.intercept = ({ url }, response) => url.includes("/resolve/") && response.writeHead(503).end();
  await expect(download(hub)).rejects.toMatchObject({ code: "UNAVAILABLE" });
  expect(hub.downloads()).toHaveLength(3);
});

test("two processes share one download, and the waiting one shows its progress", async () => {
  const hub = await stallingHub();
  const { exit } = await startOtherProcess(hub);
  await download(hub, {
    onProgress: () => hub.stalled.writableEnded || hub.stalled.end(WEIGHTS.subarray(FIRST_PART)),
  });
  expect(await exit).toEqual([0, null]);
  expect(hub.downloads()).toHaveLength(1);
});

test("a killed process's download is taken over where it stopped", async () => {
  const hub = await stallingHub();
  const { child, exit } = await startOtherProcess(hub);
  child.kill("SIGKILL");
  await exit;
  await download(hub);
  expect(ranges(hub)).toEqual([undefined, `bytes=${FIRST_PART}-`]);
});
