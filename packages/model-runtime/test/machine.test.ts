import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cpuQuota } from "../src/pool/machine.js";

test.each([
  [{}, Infinity],
  [{ "sys/fs/cgroup/cpu.max": "max 100000\n" }, Infinity],
  [{ "sys/fs/cgroup/cpu.max": "150000 100000\n" }, 1.5],
  [{ "proc/self/cgroup": "0::/pod/app\n", "sys/fs/cgroup/pod/cpu.max": "200000 100000\n" }, 2],
  [
    { "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n" },
    Infinity,
  ],
  [
    { "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "400000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n" },
    4,
  ],
])("the CPU quota of %j is %d", (files, cpus) => {
  const root = mkdtempSync(join(tmpdir(), "pollen-cgroup-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  expect(cpuQuota(root)).toBe(cpus);
});
