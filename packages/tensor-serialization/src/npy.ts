import { checkLimit, invalidArgument, type Limit, PollenError } from "@pollen-ml/core";
import { dataViewOf, elementsOf } from "./bytes.js";
import { ARRAY_TYPES, type DType, type FixedDType } from "./dtype.js";
import { byteStrings, swapBytes, toRowMajor, unicodeStrings } from "./npy-layouts.js";
import { toRaw } from "./raw.js";
import { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
import { toFloat32 } from "./values.js";

/** The dtypes that numpy has too. */
export type NpyDType = Exclude<FixedDType, "BF16">;

const CODES: Readonly<Record<NpyDType, string>> = {
  BOOL: "b1",
  UINT8: "u1",
  UINT16: "u2",
  UINT32: "u4",
  UINT64: "u8",
  INT8: "i1",
  INT16: "i2",
  INT32: "i4",
  INT64: "i8",
  FP16: "f2",
  FP32: "f4",
  FP64: "f8",
};
const DTYPES = new Map(Object.entries(CODES).map(([dtype, code]) => [code, dtype as NpyDType]));

const MAGIC = [0x93, ...new TextEncoder().encode("NUMPY")];
const PREAMBLE_BYTES = 10;
const HEADER_ALIGNMENT = 64;
const MAX_ROW_DIGITS = 21;
const MAX_HEADER: Limit = { name: "MAX_HEADER", max: 10_000, unit: "bytes" };

/** A `.npy` file. BF16, which numpy lacks, is widened to float32, and BYTES become fixed-width strings. */
export function toNpy(tensor: Tensor): Uint8Array {
  const { dtype, shape, data } = tensor;
  if (dtype === "BF16") return toNpy(new Tensor("FP32", shape, toFloat32(tensor)));
  if (!Array.isArray(data)) {
    const header = npyHeader(dtype as NpyDType, shape);
    const file = fileWithHeader(header, data.byteLength);
    file.set(toRaw(tensor), header.length);
    return file;
  }
  const width = data.reduce((widest, element) => Math.max(widest, element.length), 1);
  const header = encodeHeader(`|S${width}`, shape);
  const file = fileWithHeader(header, width * data.length);
  for (const [index, element] of data.entries()) {
    if (element.at(-1) === 0)
      throw invalidArgument(`element ${index} ends in a zero byte, which numpy would drop`);
    file.set(element, header.length + index * width);
  }
  return file;
}

/** What precedes the raw elements. Its length is the same for any number of rows, so a file can grow. */
export function npyHeader(dtype: NpyDType, shape: Shape): Uint8Array {
  return encodeHeader((ARRAY_TYPES[dtype].BYTES_PER_ELEMENT === 1 ? "|" : "<") + CODES[dtype], shape);
}

function encodeHeader(descr: string, shape: Shape): Uint8Array {
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const text = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${tuple}), }`;
  const longest = PREAMBLE_BYTES + text.length + MAX_ROW_DIGITS - String(shape[0] ?? "").length + 1;
  const header = new Uint8Array(Math.ceil(longest / HEADER_ALIGNMENT) * HEADER_ALIGNMENT);
  const length = header.length - PREAMBLE_BYTES;
  checkLimit("the .npy header", length, MAX_HEADER);
  header.set([...MAGIC, 1, 0, length & 0xff, length >> 8]);
  header.set(new TextEncoder().encode(`${text.padEnd(length - 1)}\n`), PREAMBLE_BYTES);
  return header;
}

function fileWithHeader(header: Uint8Array, dataBytes: number): Uint8Array {
  const file = new Uint8Array(header.length + dataBytes);
  file.set(header);
  return file;
}

/** Reads a `.npy` file of either byte order and either axis order. The usual kind is viewed, not copied. */
export function fromNpy(file: Uint8Array): Tensor {
  const { descr, fortranOrder, shape, dataOffset } = decodeHeader(file);
  const [, order, kind, digits] = /^([<>|=]?)([a-zA-Z])([1-9]\d*)$/.exec(descr) ?? [];
  const dtype: DType | undefined = kind === "S" || kind === "U" ? "BYTES" : DTYPES.get(kind + digits);
  if (!dtype) {
    throw new PollenError(
      "UNSUPPORTED",
      `the .npy dtype '${descr}' is not a boolean, integer, float or string type`,
    );
  }
  const itemBytes = Number(digits) * (kind === "U" ? 4 : 1);
  const expected = elementCount(shape) * itemBytes;
  let bytes = file.subarray(dataOffset);
  if (bytes.length !== expected) {
    throw invalidArgument(
      `.npy '${descr}' of shape ${formatShape(shape)} needs ${expected} bytes of data, got ${bytes.length}`,
    );
  }
  if (order === ">" && kind !== "S") bytes = swapBytes(bytes, kind === "U" ? 4 : itemBytes);
  if (fortranOrder) bytes = toRowMajor(bytes, shape, itemBytes);
  if (dtype !== "BYTES") return new Tensor(dtype, shape, elementsOf(dtype, bytes));

  const strings = kind === "S" ? byteStrings(bytes, itemBytes) : unicodeStrings(bytes, itemBytes);
  return new Tensor("BYTES", shape, strings);
}

function decodeHeader(file: Uint8Array): {
  descr: string;
  fortranOrder: boolean;
  shape: Shape;
  dataOffset: number;
} {
  if (file.length < PREAMBLE_BYTES + 2 || MAGIC.some((byte, i) => file[i] !== byte)) {
    const hint = file[0] === 0x50 && file[1] === 0x4b ? "; it is a zip archive, such as .npz" : "";
    throw invalidArgument(`the data is not a .npy file${hint}`);
  }
  const version = file[MAGIC.length];
  if (version < 1 || version > 3)
    throw new PollenError("UNSUPPORTED", `.npy version ${version} is not 1, 2 or 3`);
  const start = version === 1 ? PREAMBLE_BYTES : PREAMBLE_BYTES + 2;
  const length = version === 1 ? dataViewOf(file).getUint16(8, true) : dataViewOf(file).getUint32(8, true);
  checkLimit("the .npy header", length, MAX_HEADER);
  if (start + length > file.length) throw invalidArgument("the .npy file ends inside its header");

  const text = new TextDecoder().decode(file.subarray(start, start + length));
  const descr = /['"]descr['"]:\s*(?:['"]([^'"]*)['"]|(\[.*\]))/.exec(text);
  const order = /['"]fortran_order['"]:\s*(True|False)/.exec(text);
  const tuple = /['"]shape['"]:\s*\(([\d\s,L]*)\)/.exec(text);
  if (!descr || !order || !tuple)
    throw invalidArgument("the .npy header needs 'descr', 'fortran_order' and 'shape'");
  const shape = (tuple[1].match(/\d+/g) ?? []).map(Number);
  return {
    descr: descr[1] ?? descr[2],
    fortranOrder: order[1] === "True",
    shape,
    dataOffset: start + length,
  };
}
