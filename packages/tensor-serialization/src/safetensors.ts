import { checkLimit, invalidArgument, type Limit, PollenError } from "@pollen-ml/core";
import { dataViewOf } from "./bytes.js";
import { ARRAY_TYPES, type FixedDType } from "./dtype.js";
import { fromRaw, toRaw } from "./raw.js";
import { elementCount, formatShape, type Shape, type Tensor } from "./tensor.js";

type Metadata = Readonly<Record<string, string>>;

export interface Safetensors {
  readonly tensors: Readonly<Record<string, Tensor>>;
  readonly metadata: Metadata;
}

/** Random access to a file, wherever it is. */
export interface ByteSource {
  readonly size: number;
  read(offset: number, length: number): Promise<Uint8Array>;
}

export interface SafetensorsEntry {
  /** As the file spells it, such as `F32`. */
  readonly type: string;
  readonly shape: Shape;
  /** From the start of the file. */
  readonly offset: number;
  readonly length: number;
}

export interface SafetensorsReader {
  readonly entries: ReadonlyMap<string, SafetensorsEntry>;
  readonly metadata: Metadata;
  read(name: string): Promise<Tensor>;
}

const TYPES: Readonly<Record<FixedDType, string>> = {
  BOOL: "BOOL",
  UINT8: "U8",
  UINT16: "U16",
  UINT32: "U32",
  UINT64: "U64",
  INT8: "I8",
  INT16: "I16",
  INT32: "I32",
  INT64: "I64",
  FP16: "F16",
  BF16: "BF16",
  FP32: "F32",
  FP64: "F64",
};
const DTYPES = new Map(Object.entries(TYPES).map(([dtype, type]) => [type, dtype as FixedDType]));

const PREFIX_BYTES = 8;
const METADATA_KEY = "__metadata__";
const MAX_HEADER: Limit = { name: "MAX_HEADER", max: 100_000_000, unit: "bytes" };

export function toSafetensors(tensors: Readonly<Record<string, Tensor>>, metadata?: Metadata): Uint8Array {
  const header = new Map<string, unknown>(metadata ? [[METADATA_KEY, metadata]] : []);
  const parts = Object.entries(tensors).map(([name, tensor]) => {
    if (tensor.dtype === "BYTES")
      throw invalidArgument(`tensor '${name}' is BYTES, which safetensors cannot hold`);
    if (name === METADATA_KEY) throw invalidArgument(`safetensors reserves the name '${name}'`);
    return { name, dtype: tensor.dtype, shape: tensor.shape, bytes: toRaw(tensor), offset: 0 };
  });
  // Widest first keeps every tensor aligned.
  parts.sort((a, b) => ARRAY_TYPES[b.dtype].BYTES_PER_ELEMENT - ARRAY_TYPES[a.dtype].BYTES_PER_ELEMENT);
  let end = 0;
  for (const part of parts) {
    part.offset = end;
    end += part.bytes.length;
    header.set(part.name, { dtype: TYPES[part.dtype], shape: part.shape, data_offsets: [part.offset, end] });
  }
  const json = new TextEncoder().encode(JSON.stringify(Object.fromEntries(header)));
  const dataOffset = PREFIX_BYTES + Math.ceil(json.length / 8) * 8;
  const file = new Uint8Array(dataOffset + end).fill(0x20, PREFIX_BYTES, dataOffset);
  dataViewOf(file).setBigUint64(0, BigInt(dataOffset - PREFIX_BYTES), true);
  file.set(json, PREFIX_BYTES);
  for (const { bytes, offset } of parts) file.set(bytes, dataOffset + offset);
  return file;
}

/** Reads a whole file. The tensors view it where alignment allows. */
export function fromSafetensors(file: Uint8Array): Safetensors {
  const header = file.subarray(PREFIX_BYTES, PREFIX_BYTES + headerLength(file, file.length));
  const { entries, metadata } = parseHeader(header, file.length);
  const tensors = Array.from(entries, ([name, entry]) => [
    name,
    fromRaw(dtypeOf(name, entry), entry.shape, file.subarray(entry.offset, entry.offset + entry.length)),
  ]);
  return { tensors: Object.fromEntries(tensors), metadata };
}

/** Reads only the header, then one tensor at a time, so the file may be larger than memory. */
export async function openSafetensors(source: ByteSource): Promise<SafetensorsReader> {
  const length = headerLength(await source.read(0, Math.min(PREFIX_BYTES, source.size)), source.size);
  const { entries, metadata } = parseHeader(await source.read(PREFIX_BYTES, length), source.size);
  return {
    entries,
    metadata,
    async read(name) {
      const entry = entries.get(name);
      if (!entry) throw new PollenError("NOT_FOUND", `the safetensors file has no tensor '${name}'`);
      return fromRaw(dtypeOf(name, entry), entry.shape, await source.read(entry.offset, entry.length));
    },
  };
}

function dtypeOf(name: string, { type }: SafetensorsEntry): FixedDType {
  const dtype = DTYPES.get(type);
  if (!dtype) throw new PollenError("UNSUPPORTED", `tensor '${name}' has the unsupported type ${type}`);
  return dtype;
}

function headerLength(prefix: Uint8Array, fileSize: number): number {
  const length = fileSize < PREFIX_BYTES ? 0 : Number(dataViewOf(prefix).getBigUint64(0, true));
  if (PREFIX_BYTES + length > fileSize) {
    throw invalidArgument(
      `the data is not a safetensors file, or is cut short: it has ${fileSize} bytes, and its header needs ${PREFIX_BYTES + length}`,
    );
  }
  checkLimit("the safetensors header", length, MAX_HEADER);
  return length;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isSizeList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0);
}

function parseHeader(header: Uint8Array, fileSize: number): Omit<SafetensorsReader, "read"> {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(header));
  } catch (cause) {
    throw invalidArgument("the safetensors header is not JSON", { cause });
  }
  if (!isRecord(json)) throw invalidArgument("the safetensors header is not a JSON object");
  const metadata = json[METADATA_KEY] ?? {};
  if (!isRecord(metadata) || Object.values(metadata).some((value) => typeof value !== "string")) {
    throw invalidArgument("safetensors metadata must map strings to strings");
  }
  const dataOffset = PREFIX_BYTES + header.length;
  const entries = Object.entries(json)
    .filter(([name]) => name !== METADATA_KEY)
    .map(([name, value]) => [name, parseEntry(name, value, dataOffset)] as const);

  // Tensors must tile the data exactly, which also bounds the memory that a header can ask for.
  let end = dataOffset;
  for (const [name, { offset, length }] of entries.toSorted(
    ([, a], [, b]) => a.offset - b.offset || a.length - b.length,
  )) {
    if (offset !== end) throw invalidArgument(`tensor '${name}' must start at byte ${end}, not ${offset}`);
    end += length;
  }
  if (end !== fileSize) throw invalidArgument(`the safetensors file needs ${end} bytes, got ${fileSize}`);
  return { entries: new Map(entries), metadata: metadata as Metadata };
}

function parseEntry(name: string, value: unknown, dataOffset: number): SafetensorsEntry {
  const { dtype: type, shape, data_offsets: range } = isRecord(value) ? value : {};
  if (
    typeof type !== "string" ||
    !isSizeList(shape) ||
    !isSizeList(range) ||
    range.length !== 2 ||
    range[0] > range[1]
  ) {
    throw invalidArgument(`tensor '${name}' needs a dtype, a shape and two ascending data_offsets`);
  }
  const length = range[1] - range[0];
  const dtype = DTYPES.get(type);
  const expected = dtype ? elementCount(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT : length;
  if (length !== expected) {
    throw invalidArgument(
      `tensor '${name}', ${type} of shape ${formatShape(shape)}, needs ${expected} bytes, got ${length}`,
    );
  }
  return { type, shape, offset: dataOffset + range[0], length };
}
