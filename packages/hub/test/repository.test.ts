import { readFile, readlink, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { downloadFile, isModelId, openRepository, parseModelId } from "../src/index.js";
import { hash, listen, mockHub } from "./mock-hub.js";

const FILES = { "config.json": "{}", "onnx/a #1.onnx": "w".repeat(5000), empty: "" };
const read = async (reference, path, options) =>
  readFile(await downloadFile(reference, path, options), "utf8");
const failure = (code, text) => ({ code, message: expect.stringContaining(text) });

afterEach(() => vi.unstubAllEnvs());

test("ids take a revision, and nothing that could leave the cache", () => {
  expect(parseModelId("org/model@refs/pr/1")).toEqual({
    id: "org/model",
    revision: "refs/pr/1",
    name: "model",
  });
  expect(parseModelId("gpt2")).toEqual({ id: "gpt2", revision: "main", name: "gpt2" });
  expect(["../x", "./x", "/x", "a/b/c", "a--b", "a/b@", "a/b@../c", "a b", ""].filter(isModelId)).toEqual([]);
});

test("files are listed across pages and land in the standard layout", async () => {
  const hub = await mockHub(FILES);
  const repository = await openRepository("org/model", hub.options);
  expect(repository.files).toEqual(Object.keys(FILES));
  for (const [path, contents] of Object.entries(FILES)) {
    expect(await readFile(await repository.download(path), "utf8")).toBe(contents);
  }
  expect(await readFile(join(hub.folder, "refs/main"), "utf8")).toBe(hub.commit);
  expect(await readlink(join(hub.folder, "snapshots", hub.commit, "onnx/a #1.onnx"))).toBe(
    `../../../blobs/${hash("sha256", FILES["onnx/a #1.onnx"])}`,
  );
});

test("a cached model makes no request, even to learn that a file is absent", async () => {
  const hub = await mockHub(FILES);
  await read("org/model", "config.json", hub.options);
  hub.requests.length = 0;
  expect(await read("org/model", "config.json", hub.options)).toBe("{}");
  await expect(read("org/model", "other", hub.options)).rejects.toMatchObject(
    failure("NOT_FOUND", "no file 'other'"),
  );
  expect(hub.requests).toEqual([]);
});

test("a branch stays at its cached commit until refreshed, and unchanged files are shared", async () => {
  const hub = await mockHub({ version: "1", same: "x" });
  await Promise.all(["version", "same"].map((path) => read("org/model", path, hub.options)));
  hub.publish("main", { version: "2", same: "x" });
  hub.publish("refs/pr/1", { version: "3" });
  expect(await read("org/model", "version", hub.options)).toBe("1");
  expect(await read("org/model", "version", { ...hub.options, refresh: true })).toBe("2");
  expect(await read("org/model", "same", hub.options)).toBe("x");
  expect(await read("org/model@refs/pr/1", "version", hub.options)).toBe("3");
  expect(await read(`org/model@${hub.commit}`, "version", hub.options)).toBe("1");
  expect(hub.downloads()).toHaveLength(4);
});

test("HF_ENDPOINT, HF_HOME, HF_TOKEN, the saved token and HF_HUB_OFFLINE are honoured", async () => {
  const hub = await mockHub(FILES);
  const home = hub.options.cacheDirectory;
  const variables = {
    HF_ENDPOINT: `${hub.options.endpoint}/`,
    HF_HOME: home,
    HF_TOKEN: "",
    HF_HUB_CACHE: "",
    HF_TOKEN_PATH: "",
    HF_HUB_OFFLINE: "0",
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  await writeFile(join(home, "token"), "saved\r\n");
  expect((await openRepository("org/model")).folder).toContain(join(home, "hub"));
  expect(hub.requests.at(-1).headers.authorization).toBe("Bearer saved");
  vi.stubEnv("HF_TOKEN", "given");
  await read("org/model", "config.json");
  expect(hub.requests.at(-1).headers.authorization).toBe("Bearer given");

  vi.stubEnv("HF_HUB_OFFLINE", "true");
  hub.requests.length = 0;
  expect(await read("org/model", "config.json")).toBe("{}");
  await expect(read("org/model", "onnx/a #1.onnx")).rejects.toMatchObject(
    failure("UNAVAILABLE", "HF_HUB_OFFLINE"),
  );
  await expect(openRepository("org/other")).rejects.toMatchObject(failure("UNAVAILABLE", "HF_HUB_OFFLINE"));
  expect(hub.requests).toEqual([]);
});

test("the token does not follow a redirect to another origin", async () => {
  const hub = await mockHub(FILES);
  const storage = await listen((request, response) => response.end(request.headers.authorization ?? "{}"));
  hub.intercept = ({ url }, response) =>
    url.includes("/resolve/") && response.writeHead(302, { location: storage.url }).end();
  expect(await read("org/model", "config.json", { ...hub.options, token: "secret" })).toBe("{}");
});

test("a hub that is down or silent is UNAVAILABLE", async () => {
  const hub = await mockHub(FILES);
  hub.intercept = () => true;
  await expect(openRepository("org/model", { ...hub.options, timeoutMs: 50 })).rejects.toMatchObject(
    failure("UNAVAILABLE", "out of reach"),
  );
  hub.stop();
  await expect(openRepository("org/model", hub.options)).rejects.toMatchObject(
    failure("UNAVAILABLE", "ECONNREFUSED"),
  );
});

test("without the hub, a snapshot that has no listing serves what it holds", async () => {
  const hub = await mockHub(FILES);
  await read("org/model", "config.json", hub.options);
  await rm(join(hub.folder, "trees"), { recursive: true });
  hub.stop();
  const repository = await openRepository("org/model", hub.options);
  expect(repository).toMatchObject({ files: ["config.json"], complete: false });
  expect(await readFile(await repository.download("config.json"), "utf8")).toBe("{}");
  await expect(repository.download("empty")).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("missing and gated models say what to do", async () => {
  const hub = await mockHub(FILES);
  await expect(openRepository("org/other", hub.options)).rejects.toMatchObject(
    failure("NOT_FOUND", "if it is private, set HF_TOKEN"),
  );
  await expect(openRepository("org/model@v9", hub.options)).rejects.toMatchObject(
    failure("NOT_FOUND", "org/model@v9"),
  );
  hub.intercept = (_, response) => response.writeHead(401, { "x-error-code": "GatedRepo" }).end();
  await expect(openRepository("org/model", hub.options)).rejects.toMatchObject(
    failure("PERMISSION_DENIED", "accept its terms"),
  );
});

test("a listed path that leaves the snapshot is refused", async () => {
  const hub = await mockHub({ "../../outside": "x" });
  await expect(openRepository("org/model", hub.options)).rejects.toMatchObject(
    failure("DATA_LOSS", "../../outside"),
  );
});
