import { Readable } from "node:stream";
import { promisify } from "node:util";
import { validate } from "@pollen-ml/core";
import type { FastifyInstance } from "fastify";
import type { WebSocket } from "ws";
import { z } from "zod";
import type { JobManager } from "../jobs/manager.js";
import type { JobLog } from "../logs/job-log.js";
import type { LogChunk } from "../logs/reader.js";
import { RowIndex } from "../logs/row-index.js";
import { type JobRoute, jsonString, sendJsonParts, signalOf } from "./replies.js";

const MAX_ROWS_PER_PAGE = 1000;
const MAX_INDEXED_LOGS = 16;
const LONG_POLL_MS = 20_000;

const integer = () => z.coerce.number().int();
const rawQuery = z.object({ start: integer().default(0), end: integer().nonnegative().optional() });
const rowsQuery = z.object({
  from: integer().default(0),
  count: integer().nonnegative().max(MAX_ROWS_PER_PAGE).default(100),
  wait_past: integer().optional(),
});
const searchQuery = z.object({ text: z.string().min(1).max(1000) });

async function* wholeLog(log: JobLog): AsyncGenerator<string> {
  yield '{"logs":';
  yield* jsonString(log.text());
  yield "}";
}

/** Ends early where rotation overtakes the reader, so that every byte sent is at its stated offset. */
async function* contiguous(chunks: AsyncIterable<LogChunk>, start: number): AsyncGenerator<Buffer> {
  let expected = start;
  for await (const { offset, bytes } of chunks) {
    if (offset !== expected) return;
    expected += bytes.length;
    yield bytes;
  }
}

/** A proper close tells Ray's CLI that the job is over, so anything else drops the connection. */
async function tail(socket: WebSocket, open: () => JobLog): Promise<void> {
  const gone = new AbortController();
  socket.once("close", () => gone.abort());
  const send = promisify<string, void>((text, done) => socket.send(text, done));
  try {
    for await (const text of open().follow({ signal: gone.signal })) await send(text);
    socket.close(1000);
  } catch {
    socket.terminate();
  }
}

export function logRoutes(app: FastifyInstance, manager: JobManager): void {
  /** By folder, the most recently used last. */
  const indexes = new Map<string, RowIndex>();
  function indexOf(log: JobLog): RowIndex {
    const index = indexes.get(log.folder) ?? new RowIndex(log);
    indexes.delete(log.folder);
    indexes.set(log.folder, index);
    if (indexes.size > MAX_INDEXED_LOGS) indexes.delete(indexes.keys().next().value as string);
    return index;
  }
  const waiting = new Set<() => void>();
  app.addHook("preClose", async () => {
    for (const release of waiting) release();
  });

  app.get<JobRoute>("/api/jobs/:id/logs", ({ params }, reply) =>
    sendJsonParts(reply, wholeLog(manager.log(params.id))),
  );

  app.get<JobRoute>(
    "/api/jobs/:id/logs/tail",
    // An unknown job is refused before the upgrade.
    { websocket: true, preValidation: async ({ params }) => void manager.log(params.id) },
    (socket, { params }) => tail(socket, () => manager.log(params.id)),
  );

  app.get<JobRoute>("/api/jobs/:id/logs/raw", ({ params, query }, reply) => {
    const range = validate(rawQuery, query, "the query");
    const log = manager.log(params.id);
    const kept = log.extent();
    const start = Math.max(kept.start, range.start < 0 ? kept.end + range.start : range.start);
    const bytes = contiguous(log.read(start, Math.min(kept.end, range.end ?? kept.end)), start);
    return reply
      .headers({ "x-log-start": start, "x-log-size": kept.end })
      .type("text/plain; charset=utf-8")
      .send(Readable.from(bytes, { objectMode: false }));
  });

  app.get<JobRoute>("/api/jobs/:id/logs/rows", async ({ params, query }, reply) => {
    const { from, count, wait_past } = validate(rowsQuery, query, "the query");
    const log = manager.log(params.id);
    if (wait_past !== undefined) {
      const over = new AbortController();
      const release = () => over.abort();
      const timer = setTimeout(release, LONG_POLL_MS);
      reply.raw.once("close", release);
      waiting.add(release);
      await log.waitForMore(wait_past, over.signal).catch(() => {});
      waiting.delete(release);
      clearTimeout(timer);
    }
    return indexOf(log).page(from, count);
  });

  app.get<JobRoute>("/api/jobs/:id/logs/search", async ({ params, query }, reply) => {
    const { text } = validate(searchQuery, query, "the query");
    return indexOf(manager.log(params.id)).search(text, signalOf(reply));
  });
}
