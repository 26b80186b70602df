import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromValues, toNpy } from "@pollen-ml/tensor-serialization";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { eventually, startDashboard, useBrowser } from "./support.js";

const open = useBrowser();
let dashboard;

beforeAll(async () => {
  dashboard = await startDashboard();
});
afterAll(() => dashboard?.stop());

async function openJob(entrypoint, fields = {}) {
  const id = await dashboard.client.submitJob({ entrypoint, ...fields });
  const page = await open(dashboard, `/jobs/${encodeURIComponent(id)}`);
  return { id, page, log: page.getByRole("log") };
}

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "pollen-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

it("submits, watches, stops, reruns and deletes a job by keyboard", async () => {
  const page = await open(dashboard);
  const press = (name) => page.getByRole("button", { name, exact: true }).press("Enter");
  await page.getByRole("heading", { name: "Jobs" }).waitFor();
  await page.keyboard.press("n");
  await page.getByLabel("Command").and(page.locator(":focus")).fill('echo "$GREETING $API_KEY"; sleep 600');
  await page.getByLabel("Id", { exact: true }).fill("by hand é");
  await page.getByLabel("Variables").fill("GREETING hello");
  await page.keyboard.press("Control+Enter");
  await page.getByText('write "GREETING hello" as NAME=value').waitFor();
  await page.getByLabel("Variables").fill('GREETING="hello"\nAPI_KEY=hunter22');
  await page.keyboard.press("Control+Enter");

  await page.getByRole("log").getByText("hello ********").waitFor();
  await eventually(() => page.getByRole("figure", { name: "Memory" }).innerText()).toMatch(/\d [kM]B/);
  expect(await page.content()).not.toContain("hunter22");
  await press("Stop");
  await page.getByRole("region", { name: "Timeline" }).getByText("Stopped").waitFor();
  await press("Rerun");
  await page.getByText("Submitted as a rerun of by hand é").waitFor();
  await press("Stop");
  await press("Delete");
  await press("Delete for good");
  await page.getByRole("link", { name: "by hand é" }).waitFor();
  expect(await dashboard.client.listJobs({ search: "GREETING" })).toHaveLength(1);
});

it("keeps the list live, and filters, searches and pages it", async () => {
  const page = await open(dashboard);
  const ids = () => page.getByRole("table").getByRole("link").allInnerTexts();
  await page.getByLabel("Search jobs").fill("SWEEP");
  await page.getByText("No job matches").waitFor();
  for (let index = 0; index < 27; index++) {
    await dashboard.client.submitJob({
      entrypoint: index === 3 ? "exit 9" : "true",
      submissionId: `sweep-${index}`,
    });
  }
  await eventually(async () => (await ids())[0]).toBe("sweep-26");
  await page.getByRole("button", { name: "Older" }).click();
  await eventually(ids).toEqual(["sweep-1", "sweep-0"]);
  await page.getByRole("radio", { name: /Failed/ }).press("Space");
  await eventually(ids).toEqual(["sweep-3"]);
  await page.getByText("Exit code 9").waitFor();
  await page.goto(`${dashboard.url}/#/jobs/gone%`);
  await page.getByText("There is no job gone%").waitFor();
});

describe("a log", () => {
  it("has colour, stays text, survives bad bytes and grows while it is open", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const gate = join(scratch(), "gate");
    const output = `\\033[31mred\\033[0m ${markup}\\n\\377bad\\n10%%\\r99%%\\n`;
    const { page, log } = await openJob(
      `printf '${output}'; until [ -e ${gate} ]; do sleep 0.05; done; echo later`,
      {
        submissionId: markup,
        metadata: { [markup]: markup },
      },
    );
    await log.getByText("99%", { exact: true }).waitFor();
    expect(await log.getByText("red", { exact: true }).evaluate((span) => span.style.color)).toBe(
      "rgb(255, 123, 114)",
    );
    expect(await log.innerText()).toContain(`red ${markup}\n3\ufffdbad\n`);
    expect(await page.locator("main img").count()).toBe(0);
    writeFileSync(gate, "");
    await log.getByText("later", { exact: true }).waitFor();
  });

  it("of a million lines is searched and scrolled with one screen of it in the page", async () => {
    const { page, log } = await openJob("seq -f 'line %.0f.' 1000000");
    const shows = (number) => log.getByText(`line ${number}.`, { exact: true }).waitFor();
    await shows(1_000_000);
    await page.keyboard.press("/");
    await page.keyboard.type("LINE 54321");
    await page.getByText("1 of 11", { exact: true }).waitFor();
    await page.keyboard.press("Enter");
    await eventually(() => log.locator("[aria-current]").innerText()).toContain("line 543210.");
    await page.getByLabel("Search the log").clear();

    await log.press("Home");
    await shows(1);
    await log.hover();
    await page.mouse.wheel(0, 1900);
    await shows(110);
    await log.evaluate((element) => element.scrollTo(0, (element.scrollHeight - element.clientHeight) / 2));
    await shows(500_000);
    expect(await log.locator("*").count()).toBeLessThan(200);
    await log.press("End");
    await shows(1_000_000);
  });
});

it("lists, previews and downloads output files, and runs none of them", async () => {
  const folder = scratch();
  const html = "<script>document.title = 'ran'</script>";
  writeFileSync(join(folder, "w #1.npy"), toNpy(fromValues("FP32", [2, 2], [1.5, 2, 3, -4])));
  writeFileSync(join(folder, "report.html"), html);
  const { page } = await openJob(`cp ${folder}/* "$POLLEN_OUTPUT_DIR"`);
  for (const [name, shown] of [
    ["w #1.npy", /FP32 \[2, 2\]\s+1\.5 +2\s+3 +-4/],
    ["report.html", html],
  ]) {
    await page.getByRole("button", { name: `Preview ${name}` }).click();
    await eventually(() => page.getByRole("dialog").innerText()).toMatch(shown);
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "report.html" }).click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toBe(html);
  expect(await page.title()).not.toBe("ran");
});
