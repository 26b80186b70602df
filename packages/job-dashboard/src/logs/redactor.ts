const ASTERISK = 0x2a;

/** Overwrites secrets in a stream of bytes, also across chunks. The length stays the same. */
export class Redactor {
  readonly #secrets: Buffer[];
  /** The end of the last chunk, which may be the start of a secret, as it came and as it will be shown. */
  #heldOriginal = Buffer.alloc(0);
  #held = Buffer.alloc(0);

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets.map((secret) => Buffer.from(secret));
  }

  /** Returns the bytes that are safe to show so far, which may be part of `chunk`. */
  push(chunk: Buffer): Buffer {
    const original = this.#held.length > 0 ? Buffer.concat([this.#heldOriginal, chunk]) : chunk;
    // Most chunks hold no secret, and are passed on without a copy.
    let shown = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    let safe = original.length;
    for (const secret of this.#secrets) {
      for (let at = original.indexOf(secret); at >= 0; at = original.indexOf(secret, at + 1)) {
        if (shown === chunk) shown = Buffer.from(chunk);
        shown.fill(ASTERISK, at, at + secret.length);
      }
      safe = Math.min(safe, startOfPartialMatch(original, secret));
    }
    this.#heldOriginal = Buffer.from(original.subarray(safe));
    this.#held = Buffer.from(shown.subarray(safe));
    return shown.subarray(0, safe);
  }

  end(): Buffer {
    return this.#held;
  }
}

function startOfPartialMatch(bytes: Buffer, secret: Buffer): number {
  let at = bytes.indexOf(secret[0], Math.max(0, bytes.length - secret.length + 1));
  while (at >= 0 && secret.compare(bytes, at, bytes.length, 0, bytes.length - at) !== 0) {
    at = bytes.indexOf(secret[0], at + 1);
  }
  return at < 0 ? bytes.length : at;
}
