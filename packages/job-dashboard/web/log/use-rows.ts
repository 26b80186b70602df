import { useEffect, useReducer, useRef, useState } from "react";
import type { LogRows } from "../../src/api.js";
import { jobPath, request } from "../shell/api.js";

const ROWS_PER_PAGE = 250;
const MAX_KEPT_PAGES = 40;
/** A job that prints without pause is redrawn at most this often. */
const MIN_POLL_MS = 40;
const RETRY_MS = 1000;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Follows a log: each reply has its size, and its last rows. */
export function useLogEnd(id: string, hasEnded: boolean): LogRows | undefined {
  const [latest, setLatest] = useState<LogRows>();
  useEffect(() => {
    const leave = new AbortController();
    const { signal } = leave;
    async function follow() {
      let wait = "";
      while (!signal.aborted) {
        try {
          const reply = await request<LogRows>(
            jobPath(id, `/logs/rows?from=-${ROWS_PER_PAGE}&count=${ROWS_PER_PAGE}${wait}`),
            { signal },
          );
          setLatest(reply);
          if (hasEnded) return;
          wait = `&wait_past=${reply.end}`;
          await sleep(MIN_POLL_MS);
        } catch {
          // The page says once, at its top, that the node does not answer.
          await sleep(RETRY_MS);
        }
      }
    }
    void follow();
    return () => leave.abort();
  }, [id, hasEnded]);
  return latest;
}

/**
 * The `count` rows from `from` on, with undefined for those that are still on their way. While none has
 * come, it gives the place that was last loaded, so that a dragged scrollbar shows text.
 */
export function useRows(
  id: string,
  latest: LogRows,
  from: number,
  count: number,
): { first: number; rows: (string | undefined)[] } {
  const pages = useRef(new Map<number, LogRows>()).current;
  const isLoading = useRef(false);
  const lastLoaded = useRef(latest.endRow - count);
  const [, redraw] = useReducer((count) => count + 1, 0);

  const rowAt = (row: number) => {
    if (row >= latest.from) return latest.rows[row - latest.from];
    const page = pages.get(Math.floor(row / ROWS_PER_PAGE));
    // A page's rows are numbered from the same start, and the log's last row may have grown since.
    const isCurrent = page && page.start >= latest.start && row < page.endRow - 1;
    return isCurrent ? page.rows[row - page.from] : undefined;
  };
  const rowsFrom = (first: number) => Array.from({ length: count }, (_, index) => rowAt(first + index));
  const rows = rowsFrom(from);

  // One request at a time, for what is on the screen now: dragging the scrollbar builds up no backlog.
  useEffect(() => {
    const missing = rows.indexOf(undefined);
    if (missing < 0 || isLoading.current) return;
    const number = Math.floor((from + missing) / ROWS_PER_PAGE);
    isLoading.current = true;
    request<LogRows>(jobPath(id, `/logs/rows?from=${number * ROWS_PER_PAGE}&count=${ROWS_PER_PAGE}`))
      .then(async (page) => {
        if (pages.size >= MAX_KEPT_PAGES) pages.clear();
        pages.set(number, page);
        lastLoaded.current = from;
        if (page.rows[from + missing - page.from] === undefined) await sleep(RETRY_MS);
      })
      .catch(() => sleep(RETRY_MS))
      .finally(() => {
        isLoading.current = false;
        redraw();
      });
  });
  const hasText = (texts: unknown[]) => texts.some((text) => text !== undefined);
  const earlier = hasText(rows) ? [] : rowsFrom(lastLoaded.current);
  return hasText(earlier) ? { first: lastLoaded.current, rows: earlier } : { first: from, rows };
}
