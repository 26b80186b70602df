import { pipeline, Readable } from "node:stream";
import { invalidArgument } from "@pollen-ml/core";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseSync } from "csv-parse/sync";
import type { InputOptions } from "../commands/embed.js";
import { chooseColumn, matchColumns } from "./columns.js";
import { MAX_RECORD, readLines, readText } from "./lines.js";
import type { Reading, TextRecord } from "./records.js";

interface Layout {
  readonly delimiter: string;
  readonly names: readonly string[];
  readonly firstDataLine: number;
}

const DELIMITERS = [",", ";", "\t", "|"];
/** `readText` lets no NUL through, so this leaves the lines of a one-column table whole. */
const NO_DELIMITER = "\0";
const HEADER_SEARCH_LINES = 10;

const FENCE = /^\s*```\w*\s*$/;

const isFilled = (cell: string): boolean => cell.trim() !== "";

function parserOptions(delimiter: string, { quotes }: InputOptions): Options {
  return {
    delimiter,
    quote: quotes && '"',
    record_delimiter: "\n",
    ltrim: delimiter !== "\t",
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MAX_RECORD.max,
  };
}

/** The records of a CSV file, whatever its separator and wherever its header. */
export async function* readTable(
  path: string,
  options: InputOptions,
  reading: Reading,
): AsyncGenerator<TextRecord> {
  const layout = await findLayout(path, options, reading);
  if (!layout) return;
  const { delimiter, names, firstDataLine } = layout;
  const textColumn = names.length === 1 && !options.column ? 0 : chooseColumn(names, options.column, path);
  const idColumn = options.idColumn === undefined ? undefined : chooseColumn(names, options.idColumn, path);

  const fenced = await opensFence(path, options, firstDataLine);
  let hasEnded = false;
  const parser = parse({ ...parserOptions(delimiter, options), raw: true });
  const rows: AsyncIterable<{ record: string[]; raw: string }> = pipeline(
    Readable.from(skipLines(readText(path, options), firstDataLine - 1)),
    parser,
    () => {},
  );
  let line = firstDataLine;
  const refuse = (problem: string) => invalidArgument(`line ${line} of ${path} ${problem}`);
  const strayQuote =
    "opens a quotation that is not closed properly; if quotation marks are plain text, pass --no-quotes";
  try {
    for await (const { record, raw } of rows) {
      const multiline = record.filter((cell) => cell.includes("\n"));
      if (multiline.some((cell) => !raw.includes(`"${cell.replaceAll('"', '""')}"`)))
        throw refuse(strayQuote);
      if (!record.some(isFilled)) reading.blankLines++;
      else if (hasEnded)
        throw refuse("comes after the Markdown fence that ends the table; delete one of the two");
      else if (fenced && FENCE.test(raw)) hasEnded = true;
      else if (
        record.length <= Math.max(textColumn, idColumn ?? 0) ||
        record.slice(names.length).some(isFilled)
      ) {
        throw refuse(
          `has ${record.length} fields where ${names.length} are expected; a text that holds the separator needs quotation marks`,
        );
      } else
        yield { text: record[textColumn].trim(), id: idColumn === undefined ? undefined : record[idColumn] };
      line += multiline.join("").split("\n").length;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw invalidArgument(`a row of ${path}, at or after line ${line}, is too long or ${strayQuote}`, {
      cause: error,
    });
  }
}

/** Whether the table was copied with the Markdown code block around it. */
async function opensFence(path: string, options: InputOptions, firstDataLine: number): Promise<boolean> {
  for await (const [line, number] of readLines(path, { ...options, skipLines: 0 })) {
    if (number >= firstDataLine) break;
    if (FENCE.test(line)) return true;
  }
  return false;
}

async function* skipLines(pieces: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  let left = count;
  for await (let piece of pieces) {
    for (; left > 0 && piece.includes("\n"); left--) piece = piece.slice(piece.indexOf("\n") + 1);
    if (left === 0 && piece) yield piece;
  }
}

async function findLayout(
  path: string,
  options: InputOptions,
  reading: Reading,
): Promise<Layout | undefined> {
  const top: [line: string, number: number][] = [];
  for await (const entry of readLines(path, options)) {
    if (/[^\s,;|]/.test(entry[0]) && top.push(entry) === HEADER_SEARCH_LINES) break;
  }
  if (!options.header && FENCE.test(top[0]?.[0])) reading.titleLines = top.splice(0, 1).length;
  if (top.length === 0) return undefined;

  const given = options.delimiter?.replace(/^(\\t|tab)$/i, "\t");
  const cellsOf = (line: string, delimiter: string): string[] =>
    parseSync(line, { ...parserOptions(delimiter, options), skip_records_with_error: true })[0] ?? [line];
  // Each line under the separator that cuts it into the most cells.
  const splits = top.map(([line, number]) =>
    (given ? [given] : DELIMITERS)
      .map((delimiter) => ({ delimiter, cells: cellsOf(line, delimiter), number }))
      .sort((a, b) => b.cells.length - a.cells.length),
  );
  const layoutOf = (delimiter: string, names: string[], firstDataLine: number) => ({
    delimiter: names.length > 1 ? delimiter : NO_DELIMITER,
    names,
    firstDataLine,
  });

  if (!options.header) {
    const [{ delimiter, cells, number }, second] = splits[0];
    if (second?.cells.length > 1)
      throw invalidArgument(`${path} could have more than one separator; name it with --delimiter`);
    return layoutOf(
      delimiter,
      cells.map((_, index) => `${index + 1}`),
      number,
    );
  }

  const headers = splits.flat().filter(({ cells }) => matchColumns(cells, options.column).length > 0);
  // A title may be the very word "text", directly above the real header.
  const header =
    headers.find(({ cells, number }) => cells.length > 1 && number <= headers[0].number + 2) ?? headers[0];
  if (!header) {
    const widest = splits.map(([split]) => split).reduce((a, b) => (b.cells.length > a.cells.length ? b : a));
    chooseColumn(
      widest.cells,
      options.column,
      `line ${widest.number} of ${path} (pass --no-header if that is not its header)`,
    );
  }
  const above = top.filter(([, number]) => number < header.number);
  const width = header.cells.filter(isFilled).length;
  if (above.filter(([line]) => cellsOf(line, header.delimiter).filter(isFilled).length >= width).length > 2) {
    throw invalidArgument(
      `line ${header.number} of ${path} looks like the header, but has rows above it; pass --skip-lines ${header.number - 1} or --no-header`,
    );
  }
  reading.titleLines = above.length;
  return layoutOf(header.delimiter, header.cells, header.number + 1);
}
