import { invalidArgument } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { type DType, fromRaw, type Shape, type Tensor, toRaw } from "@pollen-ml/tensor-serialization";
import { msgpack } from "@pollen-ml/tensor-serialization/hivemind";

/** On the wire: a 32-bit length, a msgpack header, and each tensor's raw bytes at a multiple of 8. */
export interface Packet {
  readonly fields: readonly unknown[];
  readonly groups: readonly Tensors[];
}

type Descriptor = [name: string, dtype: DType, shape: Shape, bytes: number];

const LENGTH_BYTES = 4;
const aligned = (offset: number): number => Math.ceil(offset / 8) * 8;

const PADDINGS = Array.from({ length: 8 }, (_, length) => new Uint8Array(length));

/** The pieces view the tensors. */
export function encodePacket({ fields, groups }: Packet): Uint8Array[] {
  const raws: Uint8Array[] = [];
  const descriptors = groups.map((tensors) =>
    Object.entries(tensors).map(([name, tensor]): Descriptor => {
      const raw = toRaw(tensor);
      raws.push(raw);
      return [name, tensor.dtype, tensor.shape, raw.length];
    }),
  );
  const header = msgpack.encode([fields, descriptors]);
  const prefix = Buffer.allocUnsafe(LENGTH_BYTES);
  prefix.writeUInt32LE(header.length);
  const pieces = [prefix, header];
  let end = LENGTH_BYTES + header.length;
  for (const raw of raws) {
    if (end % 8 !== 0) pieces.push(PADDINGS[aligned(end) - end]);
    pieces.push(raw);
    end = aligned(end) + raw.length;
  }
  return pieces;
}

/** The tensors view `bytes` where alignment allows. */
export function decodePacket(bytes: Uint8Array): Packet {
  if (bytes.length < LENGTH_BYTES) throw malformed("it has no header");
  let end = LENGTH_BYTES + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const [fields, descriptors] = list(msgpack.decode(bytes.subarray(LENGTH_BYTES, end)));
  const readTensor = (descriptor: unknown): [string, Tensor] => {
    const [name, dtype, shape, length] = list(descriptor) as Descriptor;
    if (typeof name !== "string" || !Number.isSafeInteger(length) || length < 0)
      throw malformed("a tensor has no name or no length");
    const start = aligned(end);
    end = start + length;
    return [name, fromRaw(dtype, list(shape) as Shape, bytes.subarray(start, end))];
  };
  const groups = list(descriptors).map((group) => Object.fromEntries(list(group).map(readTensor)));
  if (end !== bytes.length) throw malformed(`it describes ${end} bytes and has ${bytes.length}`);
  return { fields: list(fields), groups };
}

export function list(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  throw malformed("expected a list");
}

export function malformed(problem: string): Error {
  return invalidArgument(`malformed inference message: ${problem}`);
}
