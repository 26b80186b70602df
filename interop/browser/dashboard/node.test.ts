import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { eventually, startDashboard, useBrowser } from "./support.js";

const open = useBrowser();
let dashboard;

beforeAll(async () => {
  dashboard = await startDashboard([join(repositoryRoot, "examples/models")]);
});
afterAll(() => dashboard?.stop());

it("tries a model, names a bad input, and plots the load", async () => {
  const page = await open(dashboard, "/models");
  await page.getByRole("link", { name: "add_sub" }).click();
  const box = page.getByRole("region", { name: "Try it" });
  await box.getByLabel("a", { exact: true }).fill("[[1, 2], [3, 4], [5, 6]]");
  await box.getByLabel("b", { exact: true }).fill("[[10, 20], [30]]");
  await page.keyboard.press("Control+Enter");
  await box.getByRole("alert").getByText("input 'b'").waitFor();
  await box.getByLabel("b", { exact: true }).fill("[[10, 20], [30, 40], [50, 60]]");
  await page.keyboard.press("Control+Enter");
  await eventually(() => box.innerText()).toMatch(/add\s+FP32 \[3, 2\]\s+11 +22\s+33 +44\s+55 +66/);

  const figure = (name) => page.getByRole("figure", { name }).innerText();
  await eventually(() => figure("Mean batch size")).toMatch(/\s3$/);
  expect(await figure("Mean latency")).toMatch(/\d m?s$/);
  expect(await figure("Requests a second")).toMatch(/\d$/);
});

it("invites a node, shows on both who serves what, and grants dust", async () => {
  const page = await open(dashboard, "/swarm");
  await page.getByRole("button", { name: "Invite a node" }).click();
  const line = await page.getByRole("dialog").getByText("pollen serve --join").innerText();
  await page.keyboard.press("Escape");
  const member = await startDashboard(line.split(" ").slice(2));
  onTestFinished(member.stop);
  await page.getByRole("region", { name: "Peers" }).getByText("Connected", { exact: true }).waitFor();
  const servers = (on) => on.getByRole("region", { name: "Who serves what" }).innerText();
  await dashboard.client.connection.json("POST", "pollen/models/add_sub/1", { json: {} });
  await eventually(() => servers(page)).toMatch(/add_sub\s+1\s+This node\s+[1-9]/);

  const memberPage = await open(member, "/swarm");
  const founder = (await page.locator("pre.listing").innerText()).slice(-8);
  await eventually(() => servers(memberPage)).toMatch(new RegExp(`add_sub\\s+1\\s+…${founder}`));
  expect(await memberPage.getByRole("button", { name: "Invite a node" }).count()).toBe(0);

  await page.getByRole("link", { name: "Dust" }).click();
  await page.getByLabel("Amount").fill("250");
  await page.keyboard.press("Enter");
  await eventually(() => page.getByRole("region", { name: "Balances" }).innerText()).toMatch(
    /…\w{8}\s+250\s/,
  );
});
