import { isAscii, isUtf8, transcode } from "node:buffer";

/** From this size on, going through UTF-16 repays its extra buffer: V8's own decoder is slow outside ASCII. */
const TRANSCODED_BYTES = 512;

export function textReader(bytes: Uint8Array): (length: number) => string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return (length) => {
    const long = length >= TRANSCODED_BYTES && buffer.subarray(0, length);
    if (long && !isAscii(long) && isUtf8(long)) return transcode(long, "utf8", "utf16le").toString("utf16le");
    return buffer.toString("utf8", 0, length);
  };
}
