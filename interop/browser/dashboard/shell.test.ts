import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { eventually, startDashboard, useBrowser } from "./support.js";

const open = useBrowser();

async function start(...args) {
  const dashboard = await startDashboard(...args);
  onTestFinished(dashboard.stop);
  return dashboard;
}

it("signs in by form or by link, to two nodes at once, and says what to do on each empty page", async () => {
  const [first, second] = await Promise.all([start(), start()]);
  const page = await open({ url: first.url });
  for (const token of ["wrong", first.token]) {
    await page.getByRole("textbox", { name: "Token" }).fill(token);
    await page.keyboard.press("Enter");
    await page.getByText(token === "wrong" ? "That is not this node's token." : "No jobs yet").waitFor();
  }
  await page.goto(`${second.url}/#token=${second.token}`);
  await page.getByText("No jobs yet").waitFor();
  expect(page.url()).not.toContain(second.token);

  await page.goto(first.url);
  const advice = {
    Models: "pollen serve sentence",
    Swarm: "pollen serve --join",
    Dust: "--dust-budget",
    Jobs: "pollen job submit",
  };
  for (const [name, text] of Object.entries(advice)) {
    await page.getByRole("link", { name }).press("Enter");
    await page.getByText(text).waitFor();
  }
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("Sign in to Pollen").waitFor();
  expect((await page.request.get(`${first.url}/api/jobs/`)).status()).toBe(401);
});

it("says that the node is away, and carries on when it is back", async () => {
  const dataDir = mkdtempSync(join(tmpdir(), "pollen-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const first = await start([], { dataDir });
  const page = await open(first);
  await page.getByText("No jobs yet").waitFor();
  await first.stop();
  await page.getByText("The node does not answer").waitFor();

  const { client } = await start(["--dashboard-port", new URL(first.url).port], { dataDir });
  await client.submitJob({ entrypoint: "true", submissionId: "afterwards" });
  await page.getByRole("link", { name: "afterwards" }).waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);
});

it("fits a narrow screen, and is light or dark as the system or the user asks", async () => {
  const dashboard = await start([join(repositoryRoot, "examples/models")]);
  const id = "long".repeat(40);
  await dashboard.client.submitJob({
    entrypoint: `echo ${id} > $POLLEN_OUTPUT_DIR/${id}; echo ${id}`,
    submissionId: id,
  });
  const page = await open(dashboard, "/jobs", { viewport: { width: 340, height: 700 }, colorScheme: "dark" });
  const landmarks = {
    "/jobs": "Rerun",
    [`/jobs/${id}`]: "2 lines",
    "/models": "Ready",
    "/models/add_sub/1": "Try it",
    "/swarm": "no swarm",
    "/dust": "Balances",
  };
  for (const [path, text] of Object.entries(landmarks)) {
    await page.goto(`${dashboard.url}/#${path}`);
    await page.getByText(text).waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(340);
  }
  const brightness = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  expect(await brightness()).toBeGreaterThan(0);
  expect(await brightness()).toBeLessThan(50);
  await page.getByRole("button", { name: "Light theme" }).press("Enter");
  await page.reload();
  await eventually(brightness).toBeGreaterThan(200);
});
