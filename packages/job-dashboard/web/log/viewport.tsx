import "./log.css";
import { type KeyboardEvent, useEffect, useLayoutEffect, useRef } from "react";
import type { LogRows } from "../../src/api.js";
import { AnsiText } from "./ansi.js";
import { useRows } from "./use-rows.js";

const ROW_PX = 19;
export const VISIBLE_ROWS = 24;
const MIN_ROWS = 5;
/** Room for the padding and a horizontal scrollbar. */
const FRAME_PX = 24;
/** Browsers cap an element's height. Past this, a pixel of the scrollbar is more than a pixel of text. */
const MAX_SCROLL_PX = 4_000_000;

interface ViewportProps {
  id: string;
  latest: LogRows;
  /** The first visible row, or null to stay at the end. */
  top: number | null;
  onTop(top: number | null): void;
  search: string;
  currentMatch?: number;
}

/** Draws only the visible rows of a log of any length. The row at the top is the truth, and the scrollbar follows it. */
export function Viewport({ id, latest, top: wantedTop, onTop, search, currentMatch }: ViewportProps) {
  const { firstRow, endRow } = latest;
  const lastTop = Math.max(firstRow, endRow - VISIBLE_ROWS);
  const top = Math.max(firstRow, Math.min(wantedTop ?? lastTop, lastTop));
  const from = Math.round(top);
  const { first, rows } = useRows(id, latest, from, Math.min(VISIBLE_ROWS, endRow - from));
  const scrollPx = Math.min((lastTop - firstRow) * ROW_PX, MAX_SCROLL_PX);
  const rowsPerPx = (lastTop - firstRow) / (scrollPx || 1);
  const scroller = useRef<HTMLDivElement>(null);
  const placedAt = useRef(0);
  const moveTo = (row: number) => onTop(row >= lastTop ? null : Math.max(firstRow, row));

  useLayoutEffect(() => {
    const element = scroller.current as HTMLDivElement;
    // A scroll whose event has yet to arrive must not be undone.
    if (element.scrollTop !== placedAt.current && element.scrollTop < scrollPx) return;
    element.scrollTop = rowsPerPx && (top - firstRow) / rowsPerPx;
    placedAt.current = element.scrollTop;
  }, [top, firstRow, rowsPerPx, scrollPx]);

  function onScroll() {
    const { scrollTop } = scroller.current as HTMLDivElement;
    if (scrollTop === placedAt.current) return;
    placedAt.current = scrollTop;
    moveTo(scrollTop >= scrollPx - 1 ? lastTop : firstRow + scrollTop * rowsPerPx);
  }

  // On a compressed scrollbar the browser's own wheel would skip rows. React's listener cannot cancel it.
  useEffect(() => {
    const element = scroller.current as HTMLDivElement;
    const onWheel = (event: WheelEvent) => {
      if (event.ctrlKey || event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
      if (top === (event.deltaY < 0 ? firstRow : lastTop)) return;
      event.preventDefault();
      moveTo(top + event.deltaY / (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? ROW_PX : 1));
    };
    if (scrollPx === MAX_SCROLL_PX) element.addEventListener("wheel", onWheel, { passive: false });
    return () => element.removeEventListener("wheel", onWheel);
  });

  function onKeyDown(event: KeyboardEvent) {
    const page = VISIBLE_ROWS - 1;
    const steps: Record<string, number> = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      " ": page,
      Home: -endRow,
      End: endRow,
    };
    if (!steps[event.key]) return;
    event.preventDefault();
    moveTo(from + steps[event.key]);
  }

  const numberWidth = `${String(endRow).length}ch`;
  return (
    <div
      ref={scroller}
      className="log"
      role="log"
      aria-label="Log lines"
      aria-live="off"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must take the keyboard
      tabIndex={0}
      style={{ height: Math.max(rows.length, MIN_ROWS) * ROW_PX + FRAME_PX }}
      onScroll={onScroll}
      onKeyDown={onKeyDown}
    >
      <div className="log-rows" style={{ lineHeight: `${ROW_PX}px`, height: "100%" }}>
        {rows.map((text, index) => {
          const row = first + index;
          return (
            <div key={row} className="log-row" aria-current={row === currentMatch || undefined}>
              <span className="log-number" style={{ minWidth: numberWidth }}>
                {row + 1}
              </span>
              {text !== undefined && <AnsiText text={text} search={search} />}
            </div>
          );
        })}
      </div>
      <div style={{ height: scrollPx }} />
    </div>
  );
}
