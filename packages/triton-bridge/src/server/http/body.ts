import type { IncomingMessage } from "node:http";
import { limitExceeded, PollenError } from "@pollen-ml/core";
import { Joiner } from "../../protocol/chunks.js";
import { HEADER_LENGTH } from "../../protocol/index.js";
import { Intake, tooManyRequests } from "../intake.js";

const DEFAULT_MAX_BODY_BYTES = 64 * 2 ** 20;

/**
 * Reads request bodies within a limit for each and a budget for all. Unlike fastify's parsers it keeps
 * the connection open on a refusal, so that a client which is still sending gets to read the error.
 */
export class BodyReader {
  readonly #intake: Intake;

  constructor(maxBytes = DEFAULT_MAX_BODY_BYTES) {
    this.#intake = new Intake(maxBytes);
  }

  /** The whole body, decompressed. */
  read(request: IncomingMessage): Promise<Buffer> {
    const body = this.#receive(request);
    const encoding = request.headers["content-encoding"]?.toLowerCase();
    return !encoding || encoding === "identity"
      ? body
      : body.then((bytes) => this.#intake.decompress(bytes, encoding));
  }

  #receive(request: IncomingMessage): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const intake = this.#intake;
      const { limit } = intake;
      const declared = Number(request.headers["content-length"]);
      if (declared > limit.max) throw limitExceeded("the request body", declared, limit);

      let body: Joiner | undefined = new Joiner(declared, Number(request.headers[HEADER_LENGTH]) || 0);
      const finish = (error?: Error) => {
        if (!body) return;
        intake.freeBytes += body.length;
        if (error) reject(error);
        else resolve(body.join());
        body = undefined;
      };
      request.on("data", (chunk: Buffer) => {
        if (!body) return;
        body.add(chunk);
        intake.freeBytes -= chunk.length;
        if (body.length > limit.max) finish(limitExceeded("the request body so far", body.length, limit));
        else if (body.length === declared) finish();
        else if (intake.freeBytes < 0) finish(tooManyRequests());
      });
      request.on("end", finish);
      request.on("error", () =>
        finish(new PollenError("CANCELLED", "the caller left before the body ended")),
      );
    });
  }
}
