import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from "node:fs";
import { checkLimit, invalidArgument, type Limit, messageOf, PollenError } from "@pollen-ml/core";
import type { SharedSlice } from "../../protocol/messages.js";
import { isSize } from "../../protocol/parameters.js";

export interface RegionStatus {
  readonly name: string;
  readonly key: string;
  readonly offset: number;
  readonly byte_size: number;
}

/** Linux keeps POSIX shared memory as files here, which Node can read and write without mapping them. */
const SHARED_MEMORY_FOLDER = "/dev/shm";
/** Each holds a file descriptor. */
const MAX_REGIONS: Limit = { name: "MAX_REGIONS", max: 1024, unit: "regions" };

/** The regions of system shared memory that callers have registered. */
export class SharedMemory {
  readonly #enabled: boolean;
  readonly #regions = new Map<string, { readonly status: RegionStatus; readonly file: number }>();

  constructor(enabled: boolean) {
    this.#enabled = enabled;
  }

  /** All of them when `name` is empty. */
  status(name = ""): RegionStatus[] {
    return name ? [this.#region(name).status] : [...this.#regions.values()].map(({ status }) => status);
  }

  register(name: string, { key, offset = 0, byte_size }: Partial<RegionStatus>): void {
    this.#requireEnabled();
    if (!name) throw invalidArgument("a shared memory region needs a name");
    if (this.#regions.has(name)) {
      throw new PollenError("ALREADY_EXISTS", `shared memory region '${name}' is already registered`);
    }
    if (typeof key !== "string" || !/^\/*[^/]+$/.test(key) || !isSize(offset) || !isSize(byte_size)) {
      throw invalidArgument(
        "a shared memory region needs a 'key' such as /name and a 'byte_size', and may have an 'offset'",
      );
    }
    checkLimit("shared memory", this.#regions.size + 1, MAX_REGIONS);
    const status = { name, key, offset, byte_size };
    this.#regions.set(name, { status, file: open(status) });
  }

  /** All of them when `name` is empty. */
  unregister(name = ""): void {
    for (const [each, { file }] of this.#regions) {
      if ((!name || each === name) && this.#regions.delete(each)) closeSync(file);
    }
  }

  /** Refuses a slice that is not inside a registered region. */
  locate({ region: name, offset, byteSize }: SharedSlice): { file: number; position: number } {
    this.#requireEnabled();
    const { status, file } = this.#region(name);
    if (offset + byteSize <= status.byte_size) return { file, position: status.offset + offset };
    throw invalidArgument(
      `${byteSize} bytes at offset ${offset} do not fit shared memory region '${name}' of ${status.byte_size} bytes`,
    );
  }

  // Synchronous, because this is a copy in memory, and so that no region is unregistered halfway.
  read(slice: SharedSlice): Uint8Array {
    const { file, position } = this.locate(slice);
    const bytes = Buffer.allocUnsafeSlow(slice.byteSize);
    if (readSync(file, bytes, 0, bytes.length, position) === bytes.length) return bytes;
    throw invalidArgument(`shared memory region '${slice.region}' has shrunk since it was registered`);
  }

  write(slice: SharedSlice, bytes: Uint8Array): void {
    const { file, position } = this.locate(slice);
    if (writeSync(file, bytes, 0, bytes.length, position) === bytes.length) return;
    throw new PollenError("UNAVAILABLE", `there is no room left for shared memory region '${slice.region}'`);
  }

  #region(name: string) {
    const region = this.#regions.get(name);
    if (region) return region;
    throw new PollenError("NOT_FOUND", `there is no shared memory region '${name}'`);
  }

  #requireEnabled(): void {
    if (!this.#enabled)
      throw new PollenError("FAILED_PRECONDITION", "shared memory needs --allow-shared-memory");
  }
}

function open({ key, offset, byte_size }: RegionStatus): number {
  let file: number;
  try {
    file = openSync(
      `${SHARED_MEMORY_FOLDER}/${key}`,
      constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
  } catch (cause) {
    throw new PollenError("INTERNAL", `cannot open shared memory '${key}': ${messageOf(cause)}`, { cause });
  }
  const entry = fstatSync(file);
  if (entry.isFile() && offset + byte_size <= entry.size) return file;
  closeSync(file);
  throw new PollenError(
    "INTERNAL",
    `shared memory '${key}' has ${entry.size} bytes, too few for ${byte_size} at offset ${offset}`,
  );
}
