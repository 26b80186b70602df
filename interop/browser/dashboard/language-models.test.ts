import { it, onTestFinished } from "vitest";
import { SMOLLM } from "../../tests/generation/support.js";
import { eventually, startDashboard, useBrowser } from "./support.js";

const open = useBrowser();

it("names the layers that no node serves", async () => {
  const dashboard = await startDashboard([SMOLLM, "--blocks", "10:15"]);
  onTestFinished(dashboard.stop);
  const page = await open(dashboard, "/swarm");
  const panel = page.getByRole("region", { name: "Language models" });
  await eventually(() => panel.innerText()).toMatch(/SmolLM2-135M-Instruct\s+Missing layers 0:10, 15:30/i);
});
