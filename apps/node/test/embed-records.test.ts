import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readRecords } from "../src/embed/records.js";
import { scratch } from "./harness.js";

async function read(name, contents, options, folder = scratch()) {
  const path = join(folder, name);
  writeFileSync(path, contents);
  const records = [];
  for await (const record of readRecords(path, { header: true, quotes: true, encoding: "utf-8", ...options }))
    records.push(record);
  return records;
}

const texts = async (...args) => (await read(...args)).map(({ text }) => text);
const EXPECTED = ["one, two", "é; 三"];

test.each([
  ["a.txt", "one, two\né; 三"],
  ["a.txt", "\uFEFFone, two\r\n\r\n  \r\né; 三\r\n"],
  ["a", "one, two\ré; 三\r"],
  ["a.txt", "A title\none, two\né; 三\n", { skipLines: 1 }],
  ["a.txt", Buffer.from("\uFEFFone, two\r\né; 三", "utf16le"), { encoding: "utf-16le" }],
  ["a.jsonl", '\uFEFF{"id":1,"Text":"one, two"}\r\n\r\n"é; 三"\r\n'],
  ["a.ndjson", '{"q":"one, two","text":""}\n{"q":"é; 三"}', { column: "q" }],
  ["a.csv", 'id,text\n1,"one, two"\n2,é; 三\n'],
  ["a.csv", 'id, text\n1, "one, two"\n2, é; 三 \n'],
  ["A.CSV", '\uFEFFID; Text \r\n1;one, two\r\n;\r\n\r\n2;"é; 三"\r\n'],
  ["a.csv", 'sep=;\nReviews, March;\n\nid;sentence\n1;one, two\n2;"é; 三"'],
  ["a.csv", 'Text\nid,text,\n1,"one, two",\n2,é; 三,'],
  ["a.csv", 'Reviews\ntext\none, two\n"é; 三"\n'],
  ["a.csv", "```csv\ntext\none, two\né; 三\n```\n"],
  ["a.csv", 'Here:\r\n```\r\nid,text\r\n1,"one, two"\r\n2,é; 三\r\n```\r\n\r\n'],
  ["a.csv", "```csv\ntext\none, two\né; 三\n```", { skipLines: 1 }],
  ["a.csv", "```tsv\n1\tone, two\n2\té; 三\n```", { header: false, column: "2", delimiter: "tab" }],
  ["a.tsv", "id\treview\n1\tone, two\n2\té; 三\n", { column: "Review" }],
  ["a.txt", "review|id\none, two|1\né; 三|2\n", { column: "review" }],
  ["a.csv", "1\tone, two\n2\té; 三\n", { header: false, column: "2", delimiter: "\\t" }],
])("%s as it is really saved gives the same texts (%#)", async (name, contents, options) => {
  expect(await texts(name, contents, options)).toEqual(EXPECTED);
});

test("an empty text with other fields is a record, and so is a blank line on request", async () => {
  expect(await read("a.csv", "id,text\n7,\n", { idColumn: "id" })).toEqual([{ text: "", id: "7" }]);
  expect(await texts("a.txt", "a\n\nb\n", { keepBlank: true })).toEqual(["a", "", "b"]);
  expect(await texts("a.csv", "")).toEqual([]);
});

test("a fence is a text where none opens above the table, or where it is quoted", async () => {
  expect(await texts("a.csv", "text\n```js\na\n```")).toEqual(["```js", "a", "```"]);
  expect(await texts("a.csv", '```\ntext\n"```"\n```')).toEqual(["```"]);
});

test("a line ending or a character may straddle two reads", async () => {
  const first = "a".repeat(2 ** 16 - 1);
  expect(await texts("a.txt", `${first}\r\nb`, { keepBlank: true })).toEqual([first, "b"]);
  expect(await texts("a.txt", `${first}三`)).toEqual([`${first}三`]);
});

test("any quoted table reads back, whatever its separator", async () => {
  const folder = scratch();
  const cells = fc.array(fc.string({ unit: fc.constantFrom(...'ab ,;|\t\n"é') }));
  await fc.assert(
    fc.asyncProperty(cells, fc.constantFrom(..."\t,;|"), async (given, separator) => {
      const rows = given.map((text, id) => `${id}${separator}"${text.replaceAll('"', '""')}"`);
      const contents = [`id${separator}text`, ...rows].join("\n").replaceAll("\n", "\r\n");
      expect(await texts("a.csv", contents, {}, folder)).toEqual(given.map((text) => text.trim()));
    }),
  );
});

test.each([
  ["a.csv", "title,summary\na,b", /choose the text with --column, from "title", "summary"/],
  ["a.csv", "body,content\na,b", /choose the text with --column/],
  ["a.csv", "text,text\na,b", /choose the text with --column/],
  ["a.csv", "first sentence\nsecond sentence", /--no-header/],
  ["a.csv", "1,a\n2,b\n3,c\n4,text\n5,e", /line 4 .* looks like the header/],
  ["a.csv", "id,text\n1,a\n2,b, c", /line 3 .* has 3 fields where 2 are expected/],
  ["a.tsv", 'id\ttext\n1\t"a\n2\tb" c\n', /line 2 .*--no-quotes/],
  ["a.csv", 'id,text\n1,"a', /--no-quotes/],
  ["a.csv", "```\ntext\na\n```\nb", /line 5 .* after the Markdown fence/],
  ["a.jsonl", 'Reviews\n{"text":"a"}', /line 1 .* is not JSON.*--skip-lines/],
  ["a.jsonl", '{"text":"a"}\n{"body":"b"}', /line 2 .* has no 'text'/],
  ["a.jsonl", '{"text":null}', /'text' on line 1 .* is not a string/],
  ["a.json", '["a","b"]', /one record on each line/],
  ["a.txt", Buffer.from("caf\xe9\n", "latin1"), /not utf-8 text.*--encoding/],
  ["a.txt", Buffer.from("ab", "utf16le"), /NUL character.*--encoding/],
  ["a.txt", "a".repeat(2 ** 22 + 1), /line 1 .* over the limit/],
])("%s that is ambiguous or broken says why (%#)", async (name, contents, message) => {
  await expect(read(name, contents)).rejects.toThrow(message);
});
