import type { LogMatches, LogRows } from "../api.js";
import type { LogReader } from "./reader.js";
import { LogSearch } from "./search.js";

/** A longer line is cut into several rows, which bounds the size of a page. */
export const MAX_ROW_BYTES = 4096;
const ROWS_PER_MARK = 512;
export const MAX_MATCHES = 10_000;

interface Mark {
  readonly row: number;
  readonly offset: number;
}

/** The end of the row that starts at `start`, or -1 while it is incomplete. `text` has a character per byte. */
function rowEnd(text: string, start: number, nextNewline: number): number {
  if (nextNewline >= 0 && nextNewline - start <= MAX_ROW_BYTES) return nextNewline + 1;
  let end = start + MAX_ROW_BYTES;
  if (end >= text.length) return -1;
  for (let step = 0; step < 3 && (text.charCodeAt(end) & 0xc0) === 0x80; step++) end--;
  return end;
}

/** A piece of the log and the ends of its rows. */
interface Block {
  readonly offset: number;
  readonly bytes: Buffer;
  /** The same, with a character per byte. */
  readonly text: string;
  readonly ends: number[];
  /** Its one row has no end yet. */
  readonly partial: boolean;
}

/** Splits a range into rows. It stops at a part that rotation has deleted. */
async function* blocks(log: LogReader, start: number, end: number): AsyncGenerator<Block> {
  let rest: Buffer = Buffer.alloc(0);
  let offset = start;
  for await (const chunk of log.read(start, end)) {
    if (chunk.offset !== offset + rest.length) return;
    const bytes = Buffer.concat([rest, chunk.bytes]);
    // Searching a string is several times quicker per call than searching a Buffer.
    const text = bytes.toString("latin1");
    const ends: number[] = [];
    let position = 0;
    for (let newline = text.indexOf("\n"); ; ) {
      const next = rowEnd(text, position, newline);
      if (next < 0) break;
      ends.push(next);
      position = next;
      if (newline >= 0 && newline < position) newline = text.indexOf("\n", position);
    }
    yield { offset, bytes, text, ends, partial: false };
    rest = bytes.subarray(position);
    offset += position;
  }
  if (rest.length > 0)
    yield { offset, bytes: rest, text: rest.toString("latin1"), ends: [rest.length], partial: true };
}

function rowText({ bytes, ends }: Block, index: number): string {
  return bytes.toString("utf8", ends[index - 1] ?? 0, ends[index]).replace(/\r?\n$/, "");
}

/** Finds the rows of a log by number. It reads each byte once, and keeps the place of every 512th row. */
export class RowIndex {
  readonly #log: LogReader;
  #marks: Mark[] = [{ row: 0, offset: 0 }];
  /** The first row that has no end yet. */
  #next: Mark = this.#marks[0];
  #updating: Promise<unknown> = Promise.resolve();

  constructor(log: LogReader) {
    this.#log = log;
  }

  /** A negative `position` counts from the end. */
  async page(position: number, count: number): Promise<LogRows> {
    const { marks, endRow, end } = await this.#update();
    const from = position < 0 ? endRow + position : position;
    const [{ row: firstRow, offset: start }] = marks;
    const first = Math.max(from, firstRow);
    const last = Math.min(from + count, endRow);
    const rows: string[] = [];
    if (first < last) {
      const mark = marks.findLast(({ row }) => row <= first) as Mark;
      const until = marks.find(({ row }) => row > last)?.offset ?? end;
      let { row } = mark;
      for await (const block of blocks(this.#log, mark.offset, until)) {
        for (let index = 0; index < block.ends.length; index++, row++) {
          if (row >= first && row < last) rows.push(rowText(block, index));
        }
      }
    }
    return { start, end, firstRow, endRow, from: first, rows };
  }

  async search(query: string, signal?: AbortSignal): Promise<LogMatches> {
    const { marks, end } = await this.#update();
    const search = new LogSearch(query);
    const rows: number[] = [];
    let { row } = marks[0];
    for await (const block of blocks(this.#log, marks[0].offset, end)) {
      signal?.throwIfAborted();
      let candidate = search.nextCandidate(block.text, 0);
      for (let index = 0; candidate >= 0 && index < block.ends.length; index++) {
        if (candidate >= block.ends[index]) continue;
        candidate = search.nextCandidate(block.text, block.ends[index]);
        if (!search.matches(rowText(block, index))) continue;
        if (rows.length === MAX_MATCHES) return { rows, truncated: true };
        rows.push(row + index);
      }
      row += block.ends.length;
    }
    return { rows, truncated: false };
  }

  #update(): Promise<{ marks: Mark[]; endRow: number; end: number }> {
    const updated = this.#updating.then(() => this.#scan());
    this.#updating = updated.catch(() => {});
    return updated;
  }

  async #scan() {
    const { start, end } = this.#log.extent();
    if (this.#marks[0].offset < start) await this.#forgetBefore(start);
    let partialRows = 0;
    for await (const { offset, ends, partial } of blocks(this.#log, this.#next.offset, end)) {
      if (partial) partialRows = 1;
      if (partial || ends.length === 0) continue;
      const { row } = this.#next;
      for (let count = ROWS_PER_MARK - (row % ROWS_PER_MARK); count <= ends.length; count += ROWS_PER_MARK) {
        this.#marks.push({ row: row + count, offset: offset + ends[count - 1] });
      }
      this.#next = { row: row + ends.length, offset: offset + (ends.at(-1) as number) };
    }
    return { marks: this.#marks, endRow: this.#next.row + partialRows, end };
  }

  async #forgetBefore(start: number): Promise<void> {
    if (this.#next.offset < start) this.#next = { row: this.#next.row, offset: start };
    const kept = this.#marks.filter(({ offset }) => offset > start);
    let { row, offset: until } = kept[0] ?? this.#next;
    for await (const { ends } of blocks(this.#log, start, until)) row -= ends.length;
    this.#marks = [{ row, offset: start }, ...kept];
  }
}
