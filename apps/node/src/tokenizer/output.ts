import { pipeline } from "node:stream/promises";

/** Writes no faster than the reader reads, and ends quietly when that has had enough, as `head` does. */
export async function print(parts: AsyncIterable<string>): Promise<void> {
  await pipeline(parts, process.stdout, { end: false }).catch((error) => {
    if (error.code !== "EPIPE") throw error;
  });
}
