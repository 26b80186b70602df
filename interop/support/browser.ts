import { execFileSync } from "node:child_process";
import { type Browser, chromium, type Page } from "playwright-core";

/** Starts the `chromium` on PATH, headless. It resolves no name but localhost, so it reaches no other host. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({
    executablePath,
    args: [
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    ],
  });
}

/** A list that fills with the page's uncaught errors. */
export function collectErrors(page: Page): string[] {
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  return errors;
}
