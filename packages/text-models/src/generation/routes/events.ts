import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";

/** Sends server-sent events. A failure before the first gets its status, and a later one becomes the last event. */
export async function sendEvents(
  reply: FastifyReply,
  events: AsyncIterable<string>,
  describe: (error: unknown) => object,
): Promise<FastifyReply> {
  const iterator = events[Symbol.asyncIterator]();
  const first = await iterator.next();
  async function* frames() {
    try {
      for (let event = first; !event.done; event = await iterator.next()) yield `data: ${event.value}\n\n`;
    } catch (error) {
      yield `data: ${JSON.stringify(describe(error))}\n\n`;
    }
  }
  // Also where the caller leaves before the stream is first read.
  const body = Readable.from(frames()).once("close", () => iterator.return?.().catch(() => {}));
  if (reply.raw.destroyed) body.destroy();
  return reply.type("text/event-stream; charset=utf-8").header("cache-control", "no-cache").send(body);
}
