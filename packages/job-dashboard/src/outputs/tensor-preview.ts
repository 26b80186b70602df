import { open } from "node:fs/promises";
import { checkLimit, invalidArgument, type Limit } from "@pollen-ml/core";
import {
  type ByteSource,
  elementCount,
  fromNpy,
  fromRaw,
  isDType,
  openSafetensors,
  type Shape,
} from "@pollen-ml/tensor-serialization";
import type { TensorPreview } from "../api.js";
import { cornerOf, formatCorner } from "./corner.js";

/** Later tensors of a file are listed without values. */
const MAX_TENSORS_WITH_VALUES = 16;
const MAX_NPY_HEADER_BYTES = 10_012;
const ELEMENT_LIMIT: Limit = { name: "previewed element size", max: 65_536, unit: "bytes" };

interface Layout {
  readonly offset: number;
  readonly shape: Shape;
  readonly elementBytes: number;
  readonly columnMajor?: boolean;
}

/** Reads only the values that are shown, so a file of any size takes the same time. */
export async function previewTensors(path: string, name: string): Promise<TensorPreview[]> {
  const file = await open(path);
  try {
    const source: ByteSource = {
      size: (await file.stat()).size,
      async read(offset, length) {
        const { buffer, bytesRead } = await file.read(new Uint8Array(length), 0, length, offset);
        return buffer.subarray(0, bytesRead);
      },
    };
    if (/\.npy$/i.test(name)) return [await previewNpy(source, name)];
    if (/\.safetensors$/i.test(name)) return await previewSafetensors(source);
    throw invalidArgument(`'${name}' is not a .npy or .safetensors file`);
  } finally {
    await file.close();
  }
}

async function previewSafetensors(source: ByteSource): Promise<TensorPreview[]> {
  const previews: TensorPreview[] = [];
  for (const [name, { type, shape, offset, length }] of (await openSafetensors(source)).entries) {
    const dtype = type.replace(/^F/, "FP").replace(/^I/, "INT").replace(/^U/, "UINT");
    let rows: string[][] = [];
    if (isDType(dtype) && previews.length < MAX_TENSORS_WITH_VALUES) {
      const corner = await readCorner(source, { offset, shape, elementBytes: length / elementCount(shape) });
      rows = formatCorner(fromRaw(dtype, corner.shape, corner.bytes));
    }
    previews.push({ name, dtype: isDType(dtype) ? dtype : type, shape: [...shape], rows });
  }
  return previews;
}

/** Cuts the file down to a small `.npy` of its corner, which the usual reader then decodes. */
async function previewNpy(source: ByteSource, name: string): Promise<TensorPreview> {
  const head = Buffer.from(await source.read(0, MAX_NPY_HEADER_BYTES)).toString("latin1");
  const header = /^\x93NUMPY.*?'descr': *'(.(\w)(\d+))'.*?'shape': *\(([^)]*)\)[^\n]*\n/s.exec(head);
  if (!header) throw invalidArgument(`'${name}' is not a .npy file of numbers or strings`);
  const [{ length: offset }, descr, kind, width, sizes] = header;
  const shape = (sizes.match(/\d+/g) ?? []).map(Number);
  const elementBytes = Number(width) * (kind === "U" ? 4 : 1);
  checkLimit("an element", elementBytes, ELEMENT_LIMIT);
  const columnMajor = /'fortran_order': *True/.test(header[0]);
  const corner = await readCorner(source, { offset, shape, elementBytes, columnMajor });
  const text = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${corner.shape})}`;
  const smallHeader = Buffer.from(`\x93NUMPY\x01\0${String.fromCharCode(text.length)}\0${text}`, "latin1");
  const tensor = fromNpy(Buffer.concat([smallHeader, corner.bytes]));
  return { name, dtype: tensor.dtype, shape, rows: formatCorner(tensor) };
}

async function readCorner(source: ByteSource, layout: Layout): Promise<{ shape: Shape; bytes: Uint8Array }> {
  const { offset, shape, elementBytes, columnMajor } = layout;
  const { size, indices } = cornerOf(shape);
  const reads = indices.map((index) =>
    source.read(offset + elementBytes * (columnMajor ? transposed(index, shape) : index), elementBytes),
  );
  return { shape: size, bytes: Buffer.concat(await Promise.all(reads)) };
}

/** Where the element with a row-major index lies in column-major order. */
function transposed(index: number, shape: Shape): number {
  let [rest, position] = [index, 0];
  for (const size of shape.toReversed()) {
    position = position * size + (rest % size);
    rest = Math.floor(rest / size);
  }
  return position;
}
