import { readFileSync } from "node:fs";
import { join } from "node:path";
import { JobSubmissionClient } from "@pollen-ml/job-dashboard/client";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { collectErrors, launchBrowser } from "../../support/browser.js";
import { startPollen } from "../../support/pollen.js";

const PATIENCE_MS = 60_000;

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS });

export async function startDashboard(args = [], options = {}) {
  const node = await startPollen(args, options);
  const { url, token } = JSON.parse(readFileSync(join(node.dataDir, "node.json"), "utf8")).dashboard;
  const client = new JobSubmissionClient(url, { token });
  /** Jobs outlive their node, so they are stopped first. */
  async function stop() {
    for (const { submission_id: id } of node.service.running ? await client.listJobs() : []) {
      if (await client.stopJob(id)) await client.waitUntilFinished(id);
    }
    await node.stop();
  }
  return { node, url, token, client, stop };
}

/** Gives a test file one browser. A test fails if one of its pages throws. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  /** Signs in first if there is a token. */
  return async function open({ url, token }, path = "/jobs", options = {}) {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const errors = collectErrors(page);
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });
    if (token)
      await context.request.post(`${url}/api/authenticate`, {
        headers: { authorization: `Bearer ${token}` },
      });
    await page.goto(`${url}/#${path}`);
    return page;
  };
}
