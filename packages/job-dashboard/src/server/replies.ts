import { Readable } from "node:stream";
import sendFromDisk from "@fastify/send";
import { PollenError } from "@pollen-ml/core";
import type { FastifyReply } from "fastify";
import { STREAM_CHUNK_BYTES } from "../small-files.js";

export interface JobRoute {
  Params: { id: string; "*": string };
}

/** Aborts when the caller has gone, or the reply is over. */
export function signalOf(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => controller.abort());
  return controller.signal;
}

/** Sends JSON that may be far larger than the memory it takes. */
export function sendJsonParts(reply: FastifyReply, parts: AsyncIterable<string>): FastifyReply {
  return reply.type("application/json; charset=utf-8").send(Readable.from(parts, { objectMode: false }));
}

export async function* jsonString(texts: AsyncIterable<string>): AsyncGenerator<string> {
  yield '"';
  for await (const text of texts) yield JSON.stringify(text).slice(1, -1);
  yield '"';
}

/** With ranges and validators. `path` cannot leave `root`. */
export async function sendFile(reply: FastifyReply, root: string, path: string): Promise<FastifyReply> {
  const options = {
    root,
    dotfiles: "allow",
    index: false,
    cacheControl: false,
    highWaterMark: STREAM_CHUNK_BYTES,
  } as const;
  const file = await sendFromDisk(
    reply.request.raw,
    path.split("/").map(encodeURIComponent).join("/"),
    options,
  );
  if (file.type !== "file" && ![412, 416].includes(file.statusCode)) {
    throw new PollenError("NOT_FOUND", `there is no file '${path}'`);
  }
  return reply.code(file.statusCode).headers(file.headers).send(file.stream);
}
