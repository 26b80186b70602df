import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { unzip } from "node:zlib";
import { invalidArgument, type Limit, limitExceeded, messageOf, PollenError } from "@pollen-ml/core";
import { Turns } from "@pollen-ml/model-runtime";
import { joinAligned } from "../../protocol/chunks.js";
import { HEADER_LENGTH } from "../../protocol/index.js";

const DEFAULT_MAX_BODY_BYTES = 64 * 2 ** 20;
/** How many of the largest bodies may be on their way in at once. */
const MAX_PARTIAL_BODIES = 4;

const tooManyBodies = () => new PollenError("UNAVAILABLE", "too many large requests are arriving at once");

/**
 * Reads request bodies within a limit for each and a budget for all. Unlike fastify's parsers it keeps
 * the connection open on a refusal, so that a client which is still sending gets to read the error.
 */
export class BodyReader {
  readonly #limit: Limit;
  readonly #turns = new Turns();
  #compressedCount = 0;
  #freeBytes: number;

  constructor(maxBytes = DEFAULT_MAX_BODY_BYTES) {
    this.#limit = { name: "--max-request-bytes", max: maxBytes, unit: "bytes" };
    this.#freeBytes = MAX_PARTIAL_BODIES * Math.max(maxBytes, DEFAULT_MAX_BODY_BYTES);
  }

  /** The whole body, decompressed. */
  read(request: IncomingMessage): Promise<Buffer> {
    const body = this.#receive(request);
    const encoding = request.headers["content-encoding"]?.toLowerCase();
    return !encoding || encoding === "identity"
      ? body
      : body.then((bytes) => this.#decompressInTurn(bytes, encoding));
  }

  #receive(request: IncomingMessage): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const declared = Number(request.headers["content-length"]);
      if (declared > this.#limit.max) throw limitExceeded("the request body", declared, this.#limit);

      let chunks: Buffer[] | undefined = [];
      let length = 0;
      const finish = (error?: Error) => {
        if (!chunks) return;
        this.#freeBytes += length;
        if (error) reject(error);
        else resolve(joinAligned(chunks, Number(request.headers[HEADER_LENGTH]) || 0));
        chunks = undefined;
      };
      request.on("data", (chunk: Buffer) => {
        if (!chunks) return;
        chunks.push(chunk);
        length += chunk.length;
        this.#freeBytes -= chunk.length;
        if (length > this.#limit.max) finish(limitExceeded("the request body so far", length, this.#limit));
        else if (length === declared) finish();
        else if (this.#freeBytes < 0) finish(tooManyBodies());
      });
      request.on("end", finish);
      request.on("error", () =>
        finish(new PollenError("CANCELLED", "the caller left before the body ended")),
      );
    });
  }

  /** A few kilobytes may grow to the largest body, so only a few grow at once. The others wait on the budget. */
  async #decompressInTurn(bytes: Buffer, encoding: string): Promise<Buffer> {
    if (bytes.length > this.#freeBytes) throw tooManyBodies();
    this.#freeBytes -= bytes.length;
    const leave = await this.#turns.enter(String(this.#compressedCount++ % MAX_PARTIAL_BODIES));
    try {
      return await this.#decompress(bytes, encoding);
    } finally {
      this.#freeBytes += bytes.length;
      leave();
    }
  }

  async #decompress(bytes: Buffer, encoding: string): Promise<Buffer> {
    if (encoding !== "gzip" && encoding !== "deflate") {
      throw new PollenError("UNSUPPORTED", `Content-Encoding: expected gzip or deflate, got '${encoding}'`);
    }
    try {
      return await promisify(unzip)(bytes, { maxOutputLength: this.#limit.max, chunkSize: 2 ** 16 });
    } catch (error) {
      if (!(error instanceof RangeError))
        throw invalidArgument(`the body is not valid ${encoding}: ${messageOf(error)}`);
      const { max, name } = this.#limit;
      throw new PollenError(
        "LIMIT_EXCEEDED",
        `the body decompresses to over the limit of ${max} bytes (${name})`,
      );
    }
  }
}
