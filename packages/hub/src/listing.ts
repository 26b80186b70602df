import { checkLimit, type Limit, PollenError } from "@pollen-ml/core";
import { Connection } from "./connection.js";
import type { Settings } from "./settings.js";
import { isCommit, isSoundEntry, type Tree, type TreeEntry } from "./tree.js";

interface ListedItem {
  readonly type: string;
  readonly path: string;
  readonly size: number;
  readonly oid: string;
  readonly lfs?: { readonly oid: string; readonly size: number };
  readonly xetHash?: string;
}

const MAX_LISTING_PAGES: Limit = { name: "MAX_LISTING_PAGES", max: 1000, unit: "pages" };

/** Asks the hub for the commit of a revision and the files in it. */
export async function fetchListing(
  id: string,
  revision: string,
  settings: Settings,
  signal?: AbortSignal,
): Promise<{ commit: string; tree: Tree }> {
  const subject = `model '${revision === "main" ? id : `${id}@${revision}`}'`;
  const hub = new Connection(settings, subject, settings.listingTimeoutMs, signal);
  const getJson = async (path: string) => {
    const response = await hub.get(`/api/models/${id}/${path}`);
    return {
      body: await response.json().catch((error) => hub.fail(error)),
      link: response.headers.get("link"),
    };
  };
  const unsound = (what: string) => new PollenError("DATA_LOSS", `the hub sent ${what} for ${subject}`);

  try {
    const commit = isCommit(revision)
      ? revision
      : ((await getJson(`revision/${encodeURIComponent(revision)}`)).body as { sha?: string } | null)?.sha;
    if (!isCommit(commit)) throw unsound("no commit hash");

    const tree = new Map<string, TreeEntry>();
    // Only the query of a next-page link is used: mirrors pass on links to the main hub.
    for (let query: string | undefined = "?recursive=true&expand=false", page = 1; query; page++) {
      checkLimit(`the listing of ${subject}`, page, MAX_LISTING_PAGES);
      const { body, link } = await getJson(`tree/${commit}${query}`);
      if (!Array.isArray(body)) throw unsound("no list of files");
      for (const { type, path, size, oid, lfs, xetHash } of body as ListedItem[]) {
        if (type !== "file") continue;
        const entry = { size, blob_id: oid, lfs_sha256: lfs?.oid, lfs_size: lfs?.size, xet_hash: xetHash };
        if (!isSoundEntry([path, entry])) {
          // A gated model hides its hashes from strangers. Asking for the file gets the real reason.
          if (lfs?.oid.startsWith("*")) await hub.get(resolvePath(id, commit, path));
          throw unsound(`an unusable entry '${path}'`);
        }
        tree.set(path, entry);
      }
      query = link?.match(/<[^>?]*(\?[^>]*)>;\s*rel="?next/)?.[1];
    }
    return { commit, tree };
  } finally {
    hub.close();
  }
}

export function resolvePath(id: string, commit: string, path: string): string {
  return `/${id}/resolve/${commit}/${path.split("/").map(encodeURIComponent).join("/")}`;
}
