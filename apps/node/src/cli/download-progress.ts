import type { HubOptions } from "@pollen-ml/hub";
import { formatBytes, type Progress, progressBar } from "./progress.js";

/** Smaller files arrive before anyone could read a line about them. */
const MIN_SHOWN_BYTES = 1e6;

/** A line and a bar for each large file that is downloaded. */
export function downloadProgress(
  notify: (message: string) => void,
): Pick<HubOptions, "onProgress"> & { stop(): void } {
  let shownPath: string | undefined;
  let bar: Progress | undefined;
  return {
    onProgress({ id, path, receivedBytes, totalBytes }) {
      if (totalBytes < MIN_SHOWN_BYTES) return;
      if (path !== shownPath) {
        bar?.stop();
        notify(`downloading ${path} of ${id} (${formatBytes(totalBytes)})`);
        shownPath = path;
        bar = progressBar(path, formatBytes);
      }
      if (receivedBytes < totalBytes) bar?.update(receivedBytes, totalBytes);
      else bar?.stop();
    },
    stop: () => bar?.stop(),
  };
}
