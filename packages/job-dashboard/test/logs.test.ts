import { readdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { LogReader } from "../src/logs/reader.js";
import { Redactor } from "../src/logs/redactor.js";
import { MAX_MATCHES, MAX_ROW_BYTES, RowIndex } from "../src/logs/row-index.js";
import { LogWriter } from "../src/logs/writer.js";
import { eventually, gate, openManager, openServer, scratch, withoutBanner } from "./harness.js";

function openLog(segmentBytes = 1e6, segments = 1000) {
  const folder = scratch();
  const writer = new LogWriter(folder, "log", { segmentBytes, segments });
  const reader = new LogReader(folder);
  return { writer, reader, index: new RowIndex(reader), write: (text) => writer.write(Buffer.from(text)) };
}

describe("files", () => {
  it("give back any range of what was written", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.uint8Array()),
        fc.integer({ min: 5, max: 40 }),
        fc.nat(60),
        fc.nat(60),
        async (chunks, size, start, length) => {
          const { writer, reader } = openLog(size);
          for (const chunk of chunks) writer.write(chunk);
          writer.close();
          const parts = [];
          for await (const { bytes } of reader.read(start, start + length)) parts.push(bytes);
          expect(Buffer.concat(parts)).toEqual(Buffer.concat(chunks).subarray(start, start + length));
        },
      ),
      { numRuns: 40 },
    ));

  it("lose a secret wherever the chunks are cut, and nothing else", () => {
    const words = (maxLength) =>
      fc.string({ unit: fc.constantFrom("a", "b", "\n"), minLength: 1, maxLength });
    fc.assert(
      fc.property(fc.array(words(6)), fc.array(words(4), { maxLength: 3 }), (chunks, secrets) => {
        const redactor = new Redactor(secrets);
        // As in the supervisor, every chunk arrives in the same buffer.
        const buffer = Buffer.alloc(6);
        const push = (chunk) => `${redactor.push(buffer.subarray(0, buffer.write(chunk)))}`;
        const shown = chunks.map(push).join("") + redactor.end();
        const whole = chunks.join("");
        const hidden = (at) =>
          secrets.some((secret) =>
            [...secret].some((_, back) => back <= at && whole.startsWith(secret, at - back)),
          );
        expect(shown).toBe([...whole].map((letter, at) => (hidden(at) ? "*" : letter)).join(""));
      }),
    );
  });
});

describe("rows", () => {
  it("are found by number while the log grows", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.nat(9000), { minLength: 1, maxLength: 4 }),
        fc.nat(1500),
        async (cuts, from) => {
          const { write, index, writer } = openLog(3000);
          const whole = Array.from({ length: 5000 }, (_, row) => (row % 7 ? `row ${row}` : "")).join("\n");
          let written = 0;
          for (const cut of cuts) {
            write(whole.slice(written, written + cut));
            written += cut;
            const rows = whole
              .slice(0, written)
              .split(/(?<=\n)/)
              .filter(Boolean)
              .map((row) => row.replace("\n", ""));
            expect(await index.page(from, 600)).toMatchObject({
              endRow: rows.length,
              rows: rows.slice(from, from + 600),
            });
          }
          writer.close();
        },
      ),
      { numRuns: 25 },
    ));

  it("cut a long line between characters", async () => {
    const { write, index } = openLog();
    const line = "€".repeat(200_000);
    write(`${line}\r\nend`);
    const { rows } = await index.page(0, 1000);
    expect([rows.pop(), rows.join("") === line]).toEqual(["end", true]);
    expect(rows.every((row) => Buffer.byteLength(row) <= MAX_ROW_BYTES)).toBe(true);
  });

  it("keep their numbers through rotation", async () => {
    const { write, index, reader } = openLog(10_000, 3);
    for (let row = 0; row < 20_000; row += 500) {
      write(Array.from({ length: 500 }, (_, more) => `${row + more}\n`).join(""));
      await index.page(0, 0);
    }
    await eventually(() => expect(readdirSync(reader.folder)).toHaveLength(3));
    const { firstRow, endRow, rows } = await index.page(0, 20_000);
    expect([firstRow > 10_000, endRow, rows[0], rows.at(-1)]).toEqual([true, 20_000, `${firstRow}`, "19999"]);
    expect((await index.search("19998")).rows).toEqual([19_998]);
  });

  it("are all shown when a rotation overtakes the index", async () => {
    const { write, index, reader } = openLog(100, 2);
    write("123456789\n".repeat(10));
    await index.page(0, 0);
    write("123456789\n".repeat(95));
    await eventually(() => expect(readdirSync(reader.folder)).toHaveLength(2));
    expect((await index.page(0, 100)).rows).toHaveLength(15);
    write("123456789\n".repeat(10));
    await eventually(() => expect(readdirSync(reader.folder)).toHaveLength(2));
    expect((await index.page(0, 100)).rows).toHaveLength(15);
  });

  it("are searched in any case and across colours", async () => {
    const { write, index } = openLog();
    write(`ok\n\x1b[31mÉrror\x1b[0m: disk\n${"x\n".repeat(MAX_MATCHES + 1)}ÉRROR: DISK`);
    expect(await index.search("érror: disk")).toEqual({ rows: [1, MAX_MATCHES + 3], truncated: false });
    expect(await index.search("31m")).toEqual({ rows: [], truncated: false });
    expect((await index.search("x")).truncated).toBe(true);
  });

  it("are found where decoding every row would find them", async () => {
    const colours = ["\x1b[1;31m", "\x1b[0m", "\x1b[?25l", "\x1b(B"];
    const letters = [..."aAéÉσςΣ.(語😀"];
    const row = fc.array(fc.constantFrom(...letters, ...colours));
    const query = fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 2 });
    await fc.assert(
      fc.asyncProperty(fc.array(row, { minLength: 1 }), query, async (rows, wanted) => {
        const { write, index } = openLog();
        write(rows.map((parts) => parts.join("")).join("\n"));
        const has = (parts) =>
          parts
            .filter((part) => !colours.includes(part))
            .join("")
            .toUpperCase()
            .includes(wanted.toUpperCase());
        expect((await index.search(wanted)).rows).toEqual([...rows.keys()].filter((at) => has(rows[at])));
      }),
    );
  });

  it("are searched for the longest text that the route takes", async () => {
    const { write, index } = openLog();
    write(`${"Я".repeat(999)}\n${"Я".repeat(1000)}`);
    expect((await index.search("я".repeat(1000))).rows).toEqual([1]);
  });

  it("are searched to the end when they hold nothing but colours", async () => {
    const { write, index } = openLog();
    write(`${"\x1b[0m".repeat(500_000)}\n10mx`);
    expect((await index.search("0mx")).rows).toHaveLength(1);
  });
});

describe("a job's log", () => {
  it("is bounded, says what is gone, and is read by range", async () => {
    const { run, manager, client, logOf } = await openServer({ maxLogBytes: 16_000 });
    const { id } = await run("seq 100000");
    await eventually(async () => expect((await logOf(id)).length).toBeLessThan(16_100));
    const { start, end } = manager.log(id).extent();
    expect(await client.getJobLogs(id)).toMatch(
      new RegExp(`^\\[${start} bytes of this log are no longer kept\\]\n.*\n100000\n$`, "s"),
    );
    const read = async (range) => {
      const part = await client.readJobLog(id, range);
      return [part.start, await text(part.stream)];
    };
    expect(await read({ start: -7 })).toEqual([end - 7, "100000\n"]);
    expect(await read({ start: end - 13, end: end - 8 })).toEqual([end - 13, "99999"]);
    expect((await read())[0]).toBe(start);
  });

  it("is followed live from a job's wait to its end, through split and broken characters", async () => {
    const { submit, client } = await openServer({ maxRunning: 1 });
    const [queued, middle] = [gate(), gate()];
    await submit("ahead", queued.wait);
    await submit("a", `printf 'caf\\303'; ${middle.wait}; printf '\\251 \\377\\000 \\342'`);
    const parts = client.tailJobLogs("a");
    queued.open();
    let seen = "";
    for await (const part of parts) {
      seen += part;
      if (seen.endsWith("\ncaf")) middle.open();
    }
    expect(withoutBanner(seen)).toBe("café \uFFFD\0 \uFFFD");
    expect([await client.getJobStatus("a"), await client.getJobLogs("a")]).toEqual(["SUCCEEDED", seen]);
  });

  it("reaches a follower whole when the job prints faster than it is read", async () => {
    const { submit, client } = await openServer();
    await submit("a", "seq 1000000");
    const lines = withoutBanner(await text(client.tailJobLogs("a"))).split("\n");
    expect(lines.length === 1_000_001 && lines.slice(0, -1).every((line, row) => line === `${row + 1}`)).toBe(
      true,
    );
  });

  it("drops its followers at shutdown, so that none takes that for the job's end", async () => {
    const { submit, client, app } = await openServer();
    await submit("a", gate().wait);
    const parts = client.tailJobLogs("a");
    await parts.next();
    await app.close();
    await expect(text(parts)).rejects.toMatchObject({ code: "UNAVAILABLE" });
  });

  it("answers a long poll once it has grown", async () => {
    const { submit, call, manager, printed } = await openServer();
    const [first, second] = [gate(), gate()];
    await submit("a", `echo one; ${first.wait}; echo two; ${second.wait}`);
    await printed("a", /one/);
    const reply = call("GET", `/api/jobs/a/logs/rows?from=1&wait_past=${manager.log("a").extent().end}`);
    first.open();
    expect((await reply).body).toMatchObject({ endRow: 3, rows: ["one", "two"] });
  });

  it.runIf(process.platform === "linux")(
    "fails its job, and no other, when it cannot be written",
    async () => {
      const { run } = openManager({ maxLogBytes: 16_000 });
      const job = await run('ln -s /dev/full "$POLLEN_OUTPUT_DIR/../log.1000"; yes');
      expect(job).toMatchObject({
        status: "FAILED",
        message: expect.stringMatching(/log could not be written: ENOSPC/),
      });
      expect((await run("echo fine")).output).toBe("fine\n");
    },
  );
});
