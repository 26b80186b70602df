import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { PollenError } from "@pollen-ml/core";
import { ignoreMissing } from "../../store/folders.js";

/** The dashboard of the Ray that was started last on this machine. Only its log tells which port it got. */
export async function findLocalCluster(env = process.env): Promise<string> {
  const temporary = env.RAY_TMPDIR ?? (process.platform === "linux" ? env.TMPDIR : undefined) ?? "/tmp";
  const path = join(temporary, "ray", "session_latest", "logs", "dashboard.log");
  const log = await readFile(path, "utf8").catch(ignoreMissing);
  const address = /Dashboard head http address: (\S+)/.exec(log ?? "")?.[1];
  if (address) return `http://${address.replace(/^0\.0\.0\.0:/, "127.0.0.1:")}`;
  throw new PollenError(
    "UNAVAILABLE",
    `no Ray cluster with a dashboard was found on this machine (see ${path})`,
  );
}
