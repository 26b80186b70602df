import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { invalidArgument, MAX_TIMER_MS } from "@pollen-ml/core";

export interface DownloadProgress {
  /** The model's id. */
  readonly id: string;
  readonly path: string;
  /** Includes what an earlier, interrupted download left. */
  readonly receivedBytes: number;
  readonly totalBytes: number;
}

/** Each default comes from the environment variable that Python's `huggingface_hub` reads. */
export interface HubOptions {
  readonly endpoint?: string;
  readonly token?: string;
  readonly cacheDirectory?: string;
  /** Uses only the cache. */
  readonly offline?: boolean;
  /** Asks the hub where a branch or tag points now, instead of keeping to the cached commit. */
  readonly refresh?: boolean;
  /** How long the hub may stay silent. */
  readonly timeoutMs?: number;
  readonly onProgress?: (progress: DownloadProgress) => void;
  readonly signal?: AbortSignal;
}

export interface Settings {
  readonly endpoint: string;
  readonly token: string | undefined;
  readonly cacheDirectory: string;
  readonly offline: boolean;
  readonly listingTimeoutMs: number;
  readonly downloadTimeoutMs: number;
}

function pathVariable(name: string): string | undefined {
  return process.env[name]?.replace(/^~(?=$|[\\/])/, homedir()) || undefined;
}

function timeoutVariable(name: string, defaultSeconds: number): number {
  return Math.min(Math.ceil((Number(process.env[name]) || defaultSeconds) * 1000), MAX_TIMER_MS);
}

/** `HF_HOME`, which holds the cache and the token that `hf auth login` saves. */
export function hubHome(): string {
  return (
    pathVariable("HF_HOME") ??
    join(pathVariable("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface")
  );
}

export async function resolveSettings(options: HubOptions): Promise<Settings> {
  const { env } = process;
  const endpoint = (options.endpoint ?? (env.HF_ENDPOINT || "https://huggingface.co")).replace(/\/+$/, "");
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint)) {
    throw invalidArgument(`the hub endpoint (HF_ENDPOINT) must be an http or https URL, got '${endpoint}'`);
  }
  const savedToken = () =>
    readFile(pathVariable("HF_TOKEN_PATH") ?? join(hubHome(), "token"), "utf8").catch(() => "");
  const token = (options.token ?? (env.HF_TOKEN || (await savedToken()))).trim();
  // Otherwise the HTTP client would quote the token in its error.
  if (/[^!-~]/.test(token))
    throw invalidArgument("the hub token (HF_TOKEN) holds a space or a non-ASCII character");
  return {
    endpoint,
    token: token || undefined,
    cacheDirectory: resolve(options.cacheDirectory ?? pathVariable("HF_HUB_CACHE") ?? join(hubHome(), "hub")),
    offline: options.offline ?? /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? ""),
    listingTimeoutMs: options.timeoutMs ?? timeoutVariable("HF_HUB_ETAG_TIMEOUT", 10),
    downloadTimeoutMs: options.timeoutMs ?? timeoutVariable("HF_HUB_DOWNLOAD_TIMEOUT", 30),
  };
}
