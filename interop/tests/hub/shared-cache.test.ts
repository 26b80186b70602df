import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { downloadFile, openRepository } from "@pollen-ml/hub";
import { expect, onTestFinished, test } from "vitest";
import { python } from "../../support/python.js";

const ID = "Xenova/all-MiniLM-L6-v2";
const WEIGHTS = "onnx/model_quantized.onnx";

function emptyCache() {
  const cacheDirectory = mkdtempSync(join(tmpdir(), "hub-"));
  onTestFinished(() => rmSync(cacheDirectory, { recursive: true }));
  return cacheDirectory;
}

function askPython(cacheDirectory, offline, expression) {
  const env = { ...process.env, HF_HUB_CACHE: cacheDirectory, HF_HUB_OFFLINE: offline ? "1" : "0" };
  const script = `import json, huggingface_hub as hub; print(json.dumps(${expression}))`;
  return JSON.parse(
    execFileSync(python("transformers"), ["-c", script], { env, encoding: "utf8", stdio: "pipe" }),
  );
}

test("huggingface_hub finds our downloads offline, and sees nothing wrong with the cache", async () => {
  const cacheDirectory = emptyCache();
  const repository = await openRepository(ID, { cacheDirectory });
  const paths = [await repository.download("config.json"), await repository.download(WEIGHTS)];
  const found = askPython(
    cacheDirectory,
    true,
    `[[hub.hf_hub_download("${ID}", name) for name in ["config.json", "${WEIGHTS}"]],
      hub.snapshot_download("${ID}", allow_patterns=["config.json"]),
      [repo.nb_files for repo in hub.scan_cache_dir().repos],
      [str(warning) for warning in hub.scan_cache_dir().warnings]]`,
  );
  expect(found).toEqual([paths, repository.folder, [2], []]);
});

test("we find its snapshot offline, with the whole listing", async () => {
  const cacheDirectory = emptyCache();
  const folder = askPython(
    cacheDirectory,
    false,
    `hub.snapshot_download("${ID}", allow_patterns=["${WEIGHTS}"])`,
  );
  const repository = await openRepository(ID, { cacheDirectory, offline: true });
  expect(repository).toMatchObject({
    folder,
    complete: true,
    files: expect.arrayContaining(["config.json"]),
  });
  expect(await repository.download(WEIGHTS)).toBe(join(folder, WEIGHTS));
});

test("we find its single file offline, and reuse its blob online", async () => {
  const cacheDirectory = emptyCache();
  const path = askPython(cacheDirectory, false, `hub.hf_hub_download("${ID}", "config.json")`);
  expect(await downloadFile(ID, "config.json", { cacheDirectory, offline: true })).toBe(path);
  rmSync(path);
  const downloads = [];
  await downloadFile(ID, "config.json", {
    cacheDirectory,
    onProgress: (progress) => downloads.push(progress),
  });
  expect(downloads).toEqual([]);
  expect(JSON.parse(readFileSync(path, "utf8")).model_type).toBe("bert");
});
