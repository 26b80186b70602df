import { promisify } from "node:util";
import { unzip } from "node:zlib";
import { invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";
import { Turns } from "@pollen-ml/model-runtime";

/** How many of the largest requests may be on their way in at once. */
const MAX_PARTIAL_REQUESTS = 4;
const MIN_BUDGET_BYTES = 256 * 2 ** 20;

export const tooManyRequests = () =>
  new PollenError("UNAVAILABLE", "too many large requests are arriving at once");

/** The memory of the requests that are arriving on one port: a limit for each, and a budget for all. */
export class Intake {
  readonly limit: Limit;
  /** A reader takes from it what has come, and gives that back when the request is whole or refused. */
  freeBytes: number;
  readonly #turns = new Turns();
  #compressedCount = 0;

  constructor(maxBytes: number) {
    this.limit = { name: "--max-request-bytes", max: maxBytes, unit: "bytes" };
    this.freeBytes = Math.max(MAX_PARTIAL_REQUESTS * maxBytes, MIN_BUDGET_BYTES);
  }

  /** A few kilobytes may grow to the largest request, so only a few grow at once. The others wait on the budget. */
  async decompress(bytes: Buffer, encoding: string): Promise<Buffer> {
    if (encoding !== "gzip" && encoding !== "deflate") {
      throw new PollenError(
        "UNSUPPORTED",
        `the request's encoding: expected gzip or deflate, got '${encoding}'`,
      );
    }
    if (bytes.length > this.freeBytes) throw tooManyRequests();
    this.freeBytes -= bytes.length;
    const leave = await this.#turns.enter(String(this.#compressedCount++ % MAX_PARTIAL_REQUESTS));
    const { max, name } = this.limit;
    try {
      return await promisify(unzip)(bytes, { maxOutputLength: max, chunkSize: 2 ** 16 });
    } catch (error) {
      throw error instanceof RangeError
        ? new PollenError(
            "LIMIT_EXCEEDED",
            `the body decompresses to over the limit of ${max} bytes (${name})`,
          )
        : invalidArgument(`the body is not valid ${encoding}: ${messageOf(error)}`);
    } finally {
      this.freeBytes += bytes.length;
      leave();
    }
  }
}
