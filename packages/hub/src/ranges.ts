import { setTimeout as sleep } from "node:timers/promises";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { Connection } from "./connection.js";
import type { Download } from "./download.js";
import { resolvePath } from "./listing.js";

type Remote = Pick<Download, "id" | "commit" | "path" | "entry" | "settings" | "signal">;

const RETRY_DELAYS_MS = [100, 500, 2000];

/** Some bytes of a file on the hub. Throws UNSUPPORTED if the hub serves only whole files. */
export async function readRange(remote: Remote, offset: number, length: number): Promise<Uint8Array> {
  const { id, path, settings, signal } = remote;
  if (offset < 0 || length < 0 || offset + length > remote.entry.size) {
    throw invalidArgument(
      `'${path}' of ${id} has ${remote.entry.size} bytes, and not ${length} from byte ${offset}`,
    );
  }
  if (length === 0) return new Uint8Array();
  const hub = new Connection(settings, `file '${path}' of ${id}`, settings.downloadTimeoutMs, signal);
  try {
    for (let failures = 0; ; failures++) {
      try {
        return await receive(hub, remote, offset, length);
      } catch (error) {
        if ((error as PollenError).code !== "UNAVAILABLE" || failures === RETRY_DELAYS_MS.length) throw error;
        await sleep(RETRY_DELAYS_MS[failures], undefined, { signal });
      }
    }
  } finally {
    hub.close();
  }
}

async function receive(hub: Connection, { id, commit, path, entry }: Remote, offset: number, length: number) {
  const span = `${offset}-${offset + length - 1}`;
  const response = await hub.get(resolvePath(id, commit, path), {
    "accept-encoding": "identity",
    range: `bytes=${span}`,
  });
  if (response.status !== 206) throw new PollenError("UNSUPPORTED", "the hub serves no parts of files");
  // The hub has hashes of whole files only, so a part is checked by its place and by its file's size.
  const sent = response.headers.get("content-range");
  if (sent !== `bytes ${span}/${entry.size}` && sent !== `bytes ${span}/*`) {
    throw new PollenError(
      "DATA_LOSS",
      `the hub sent ${sent ?? "an unnamed part"} for bytes ${span}/${entry.size} of '${path}' of ${id}`,
    );
  }
  const bytes = new Uint8Array(await response.arrayBuffer().catch((error) => hub.fail(error)));
  if (bytes.length !== length) hub.fail(`it sent ${bytes.length} of ${length} bytes`);
  return bytes;
}
