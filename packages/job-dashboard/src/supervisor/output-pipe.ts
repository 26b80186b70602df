import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import { join } from "node:path";

const PIPES_PER_BATCH = 8;
/** Linux lets a program grow its pipe to this size. */
const MAX_PIPE_BYTES = 2 ** 20;

/** Each chunk is written out before the next is read, so all pipes share one buffer. */
const buffer = Buffer.allocUnsafe(MAX_PIPE_BYTES);
const spare: { readEnd: number; writeEnd: number }[] = [];

/** Node gives children sockets, on which `echo > /dev/stderr` fails, and has no call that makes a pipe. */
function makePipes(parent: string): void {
  const folder = mkdtempSync(join(parent, "pipes-"));
  try {
    const paths = Array.from({ length: PIPES_PER_BATCH }, (_, index) => join(folder, `${index}`));
    execFileSync("mkfifo", paths, { stdio: ["ignore", "ignore", "pipe"] });
    for (const path of paths) {
      const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ readEnd, writeEnd: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** A pipe from a job to a callback, which must be done with the bytes when it returns. */
export class OutputPipe {
  readonly writeEnd: number;
  /** Resolves when no process holds the write end any more. */
  readonly ended: Promise<unknown>;
  readonly #readEnd: number;
  readonly #socket: Socket;
  readonly #onData: (bytes: Buffer) => void;

  constructor(scratchFolder: string, onData: (bytes: Buffer) => void) {
    if (spare.length === 0) makePipes(scratchFolder);
    const { readEnd, writeEnd } = spare.pop() as (typeof spare)[number];
    this.writeEnd = writeEnd;
    this.#readEnd = readEnd;
    this.#onData = onData;
    const callback = (length: number) => {
      onData(buffer.subarray(0, length));
      return true;
    };
    const options: SocketConstructorOpts & { onread: OnReadOpts } = {
      fd: readEnd,
      readable: true,
      writable: false,
      onread: { buffer, callback },
    };
    this.#socket = new Socket(options).on("error", () => {}).resume();
    this.ended = new Promise((resolve) => this.#socket.once("close", resolve));
  }

  /** Call once the job has its own copy. */
  closeWriteEnd(): void {
    closeSync(this.writeEnd);
  }

  /** Takes what is still in the pipe without waiting for writers that are left. */
  close(): void {
    if (this.#socket.destroyed) return;
    try {
      this.#onData(buffer.subarray(0, readSync(this.#readEnd, buffer)));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    } finally {
      this.#socket.destroy();
    }
  }
}
