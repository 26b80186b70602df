import { invalidArgument, PollenError } from "@pollen-ml/core";
import { bytesOf } from "../bytes.js";
import type { FixedDType } from "../dtype.js";
import { float32ToBfloat16, float32ToFloat16 } from "../half-floats.js";
import { fromRaw, toRaw } from "../raw.js";
import { elementCount, formatShape, type Shape, Tensor } from "../tensor.js";
import { toFloat32 } from "../values.js";
import { blockwise } from "./compression/blockwise.js";
import { quantile, uniform } from "./compression/buckets.js";
import type { Compressor } from "./compression/compressor.js";
import { float16, meanStd } from "./compression/float16.js";
import { COMPLEX_PARTS, fromTorchDtype, toTorchDtype } from "./dtypes.js";
import { Compression, type TensorMessage } from "./messages.js";

export interface SerializeOptions {
  readonly compression?: Compression;
  readonly requiresGrad?: boolean;
  /** Sends uncompressed BF16 as float32, as hivemind does by default. Its readers take either layout. */
  readonly legacyBfloat16?: boolean;
  /** Sends an FP32 or FP64 tensor whose last dimension is 2 as complex numbers. */
  readonly complex?: boolean;
}

const MAX_DIMENSION = 2 ** 32 - 1;
/** torch's own limit for most operators. */
const MAX_RANK = 64;

const COMPRESSORS = new Map<number, Compressor>([
  [Compression.MEANSTD_16BIT, meanStd],
  [Compression.FLOAT16, float16],
  [Compression.QUANTILE_8BIT, quantile],
  [Compression.UNIFORM_8BIT, uniform],
  [Compression.BLOCKWISE_8BIT, blockwise],
]);

/** Whether hivemind can read `dtype` under `compression`. */
export function canCompress(dtype: Tensor["dtype"], compression: Compression): boolean {
  if (compression === Compression.NONE) return dtype !== "BYTES";
  if (dtype === "BF16")
    return compression !== Compression.FLOAT16 && compression !== Compression.MEANSTD_16BIT;
  return dtype === "FP16" || dtype === "FP32" || dtype === "FP64";
}

function compressorFor(dtype: Tensor["dtype"], compression: Compression): Compressor {
  const compressor = COMPRESSORS.get(compression);
  if (!compressor) throw new PollenError("UNSUPPORTED", `unknown compression ${compression}`);
  if (!canCompress(dtype, compression)) {
    throw invalidArgument(`${Object.keys(Compression)[compression]} cannot hold ${dtype} tensors`);
  }
  return compressor;
}

function checkShape(shape: Shape): void {
  if (shape.length > MAX_RANK)
    throw invalidArgument(`a tensor has ${shape.length} dimensions, over ${MAX_RANK}`);
  if (shape.some((dimension) => dimension > MAX_DIMENSION)) {
    throw invalidArgument(`shape ${formatShape(shape)} has a dimension over ${MAX_DIMENSION}`);
  }
}

function asComplex({ dtype, shape }: Tensor, compression: Compression): { dtype: string; size: Shape } {
  const [name] = [...COMPLEX_PARTS].find(([, part]) => part === dtype) ?? [];
  if (!name || shape.at(-1) !== 2 || compression !== Compression.NONE) {
    throw invalidArgument("a complex tensor is uncompressed FP32 or FP64 with a last dimension of 2");
  }
  return { dtype: name, size: shape.slice(0, -1) };
}

/** Without compression, the message views the tensor's memory. */
export function serializeTensor(tensor: Tensor, options: SerializeOptions = {}): TensorMessage {
  const { compression = Compression.NONE, requiresGrad = false } = options;
  checkShape(tensor.shape);
  const { dtype, size } = options.complex
    ? asComplex(tensor, compression)
    : { dtype: toTorchDtype(tensor.dtype), size: tensor.shape };
  let buffer: Uint8Array;
  if (compression !== Compression.NONE) {
    buffer = compressorFor(tensor.dtype, compression).compress(toFloat32(tensor), size);
  } else {
    buffer = options.legacyBfloat16 && tensor.dtype === "BF16" ? bytesOf(toFloat32(tensor)) : toRaw(tensor);
  }
  return { buffer, size, requiresGrad, dtype, compression, chunks: 0 };
}

function fromFloat32(dtype: FixedDType, shape: Shape, values: Float32Array): Tensor {
  if (dtype === "FP16") return new Tensor(dtype, shape, float32ToFloat16(values));
  if (dtype === "BF16") return new Tensor(dtype, shape, float32ToBfloat16(values));
  if (dtype === "FP64") return new Tensor(dtype, shape, new Float64Array(values));
  return new Tensor("FP32", shape, values);
}

/**
 * Without compression, the tensor views the message's buffer where alignment allows.
 * A complex tensor comes back as FP32 or FP64 with one more dimension, of 2.
 */
export function deserializeTensor({ buffer, size, dtype: name, compression }: TensorMessage): Tensor {
  checkShape(size);
  const complexPart = COMPLEX_PARTS.get(name);
  if (complexPart && compression === Compression.NONE) return fromRaw(complexPart, [...size, 2], buffer);
  const dtype = fromTorchDtype(name);
  if (compression !== Compression.NONE) {
    return fromFloat32(dtype, size, compressorFor(dtype, compression).expand(buffer, size));
  }
  if (dtype === "BF16" && buffer.length === elementCount(size) * 4) {
    return fromFloat32(dtype, size, fromRaw("FP32", size, buffer).data);
  }
  return fromRaw(dtype, size, buffer);
}
