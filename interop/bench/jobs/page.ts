import type { Page } from "playwright-core";
import { launchBrowser } from "../../support/browser.js";
import { formatFigure, median, percentile } from "../report.js";
import { Workbench } from "./workbench.js";

const SIZES = [1000, 1_000_000];
const FRAMES = 120;
const FORMAT = String.raw`$(printf '\033[32mINFO\033[0m step %%.0f. loss=0.25 lr=3e-4')`;

/** What a user does in each frame, as code for the page. */
const GESTURES = {
  "Scrolling, a screen every four frames": `log.dispatchEvent(new WheelEvent("wheel", { deltaY: 114, cancelable: true })) && log.scrollBy(0, 114)`,
  "Dragging the scrollbar from end to end": `log.scrollTo(0, (log.scrollHeight * frame) / ${FRAMES})`,
};

/** The milliseconds between frames. It fails if the rows on the screen never change. */
async function frameTimes(page: Page, gesture: string): Promise<string> {
  const times = await page.evaluate<number[]>(`(async () => {
    const log = document.querySelector("[role=log]");
    const [times, shown] = [[], new Set()];
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < ${FRAMES}; frame++) {
      ${gesture};
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
      shown.add(/step \\d+/.exec(log.textContent)?.[0]);
    }
    if (shown.size < 5) throw new Error("the log did not move");
    return times;
  })()`);
  return [median(times), percentile(times, 95), Math.max(...times)].map(formatFigure).join(" / ");
}

async function elapsed(work: () => Promise<unknown>): Promise<string> {
  const started = performance.now();
  await work();
  return formatFigure(performance.now() - started);
}

/** A coloured log in headless Chromium, which draws 60 frames a second when it keeps up. */
export const benchPage = () =>
  Workbench.use(async (bench) => {
    const { url, token, client, run } = await bench.node();
    const browser = await launchBrowser();
    bench.atEnd(() => browser.close());
    const page = await browser.newPage();
    await page.goto(`${url}/#token=${token}`);
    await page.getByText("No jobs yet").waitFor();
    const shows = (text: string) =>
      page.waitForFunction((wanted) => document.querySelector("main")?.textContent.includes(wanted), text);
    const open = async (id: string, text: string) => {
      await page.goto(`${url}/#/jobs/${id}`);
      await shows(text);
    };

    const rows = new Map<string, string[]>();
    const record = (name: string, cell: string) => rows.set(name, [...(rows.get(name) ?? []), cell]);
    for (const lines of SIZES) {
      const print = `seq -f "${FORMAT}" ${lines}`;
      const id = await run({ entrypoint: print });
      record("From opening the job to its last line", await elapsed(() => open(id, `step ${lines}.`)));
      for (const [name, gesture] of Object.entries(GESTURES)) {
        await page.getByRole("log").press("Home");
        await shows("step 1.");
        record(name, await frameTimes(page, gesture));
      }
      const search = () =>
        page
          .getByLabel("Search the log")
          .fill("info STEP 777.")
          .then(() => shows("1 of 1"));
      record("From typing a search to its match", await elapsed(search));

      const more = `for n in $(seq 0 50 99999); do seq -f "${FORMAT}" $((${lines} + n + 1)) $((${lines} + n + 50)); sleep 0.01; done`;
      const running = await client.submitJob({ entrypoint: `${print}; ${more}` });
      try {
        await open(running, running);
        await page.getByRole("log").waitFor();
        record("Following a job that prints on", await frameTimes(page, ""));
      } finally {
        await client.stopJob(running);
        await client.waitUntilFinished(running);
      }
    }
    console.log(
      `\n### A log in the page\n\n| ms | ${SIZES.map((lines) => `${formatFigure(lines)} lines`).join(" | ")} |\n|-|-|-|`,
    );
    for (const [name, cells] of rows) console.log(`| ${[name, ...cells].join(" | ")} |`);
  });
