import { checkLimit, codeOfHttpStatus, messageOf, PollenError, throwIfAborted } from "@pollen-ml/core";
import { MAX_DOWNLOAD_BYTES } from "../limits.js";
import { withRoom } from "../text/arrays.js";

export async function fetchBytes(url: URL, init: RequestInit): Promise<Uint8Array> {
  // The query may hold a secret.
  const name = url.origin + url.pathname;
  try {
    const response = await fetch(url, init);
    if (!response.ok) {
      await response.body?.cancel();
      throw new PollenError(codeOfHttpStatus(response.status), `${name} answered ${response.status}`);
    }
    let bytes = new Uint8Array(0);
    let length = 0;
    const write = (part: Uint8Array) => {
      checkLimit(name, length + part.length, MAX_DOWNLOAD_BYTES);
      bytes = withRoom(bytes, length + part.length);
      bytes.set(part, length);
      length += part.length;
    };
    await response.body?.pipeTo(new WritableStream({ write }));
    return bytes.subarray(0, length);
  } catch (error) {
    throwIfAborted(init.signal ?? undefined);
    if (error instanceof PollenError) throw error;
    throw new PollenError(
      "UNAVAILABLE",
      `cannot fetch ${name}: ${messageOf((error as Error).cause ?? error)}`,
    );
  }
}
