import { PollenError } from "@pollen-ml/core";
import { fromBytes } from "../text/utf8.js";
import { fetchBytes } from "./fetch-bytes.js";
import type { DownloadOptions, Platform } from "./platform.js";

declare const location: { readonly href: string } | undefined;

function noFiles(): never {
  throw new PollenError("UNSUPPORTED", "there are no files here; use fromJSON, toString or train");
}

/** The browser's own cache keeps the response. */
function download(url: URL, { signal, refresh }: DownloadOptions, headers = {}): Promise<Uint8Array> {
  return fetchBytes(url, { signal, headers, cache: refresh ? "reload" : "force-cache" } as RequestInit);
}

const strictDecoder = new TextDecoder("utf-8", { fatal: true });

function isUtf8(bytes: Uint8Array): boolean {
  try {
    strictDecoder.decode(bytes);
    return true;
  } catch {
    return false;
  }
}

export const platform: Platform = {
  readFile: (path, options) =>
    download(new URL(path, typeof location === "undefined" ? undefined : location.href), options),
  streamFile: noFiles,
  writeFile: noFiles,
  download,
  async openModel(reference, options) {
    const [id, revision = "main"] = reference.split("@");
    const folder = `${options.endpoint ?? "https://huggingface.co"}/${id}/resolve/${encodeURIComponent(revision)}`;
    const headers = options.token ? { authorization: `Bearer ${options.token}` } : {};
    return {
      read: (name) =>
        download(new URL(`${folder}/${name}`), options, headers).catch((error) => {
          if (error.code !== "NOT_FOUND") throw error;
          return undefined;
        }),
    };
  },
  helpers: () => undefined,
  isUtf8,
  textReader: (bytes) => (length) => fromBytes(bytes, 0, length),
  // A timer would be slowed to 4 ms, and to a second in a hidden tab.
  yieldToEvents: () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel() as unknown as Record<string, Port>;
      port1.onmessage = () => resolve(port1.close());
      port2.postMessage(null);
    }),
};

interface Port {
  onmessage(): void;
  postMessage(message: null): void;
  close(): void;
}
