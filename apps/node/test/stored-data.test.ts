import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import { describe, expect, test, vi } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

const fixtures = join(import.meta.dirname, "fixtures");
const status = async (node) => (await fetch(`${node.http}/pollen/status`)).json();

describe.each(readdirSync(fixtures).filter((name) => name.endsWith(".tar.gz")))("%s", (archive) => {
  function unpack() {
    const folder = scratch();
    execFileSync("tar", ["-xzf", join(fixtures, archive), "-C", folder]);
    const ids = JSON.parse(readFileSync(join(folder, "ids.json"), "utf8"));
    return { ...ids, founderDir: join(folder, "founder"), memberDir: join(folder, "member") };
  }

  test("both nodes keep their identities, their swarm and their ledgers", async () => {
    const { founderDir, memberDir, founderId, memberId } = unpack();
    const founder = await serve([exampleModels], { dataDir: founderDir });
    const expectStatus = (node, expected) =>
      vi.waitFor(async () => expect(await status(node)).toMatchObject(expected), 30_000);
    await expectStatus(founder, {
      swarm: { peerId: founderId, isFounder: true, peers: [{ id: memberId }] },
      dust: { accounts: [{ peerId: memberId, granted: 100, spent: 3, balance: 97 }] },
    });

    const member = await serve([], { dataDir: memberDir });
    await expectStatus(member, {
      swarm: { peerId: memberId, isFounder: false, peers: [{ id: founderId, isFounder: true }] },
      dust: { accounts: [{ peerId: founderId, earned: 1 }] },
    });
  });

  test("jobs keep their token, results, logs and outputs, and new ones run", async () => {
    const dataDir = unpack().founderDir;
    const token = readFileSync(join(dataDir, "jobs-token"), "utf8").trim();
    const { dashboard } = await serve([], { dataDir });
    const jobs = new JobSubmissionClient(dashboard.url, { token });
    expect(await jobs.listJobs({ search: "broken" })).toMatchObject([
      { submission_id: "bad", status: "FAILED", driver_exit_code: 3 },
    ]);
    expect((await jobs.getJobLogs("bad")).match(/^broken$/gm)).toHaveLength(2);
    expect(await jobs.getJobStatus("good")).toBe("SUCCEEDED");
    expect(await jobs.getJobLogs("good")).toMatch(/\nhéllo\n$/);
    expect(await text(await jobs.downloadOutput("good", "answer.txt"))).toBe("42\n");

    expect((await jobs.waitUntilFinished(await jobs.rerunJob("good"))).status).toBe("SUCCEEDED");
    const listed = await pollen(["job", "list", "--json", "--data-dir", dataDir]);
    expect(JSON.parse(listed.stdout)).toHaveLength(3);
  });
});
