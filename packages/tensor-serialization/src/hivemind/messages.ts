import { invalidArgument, messageOf, PollenError } from "@pollen-ml/core";
import protobuf from "protobufjs/light.js";
import {
  alignedTensor,
  checkTensor,
  checkTensors,
  fieldHeader,
  joinPieces,
  LARGE_FIELD_BYTES,
  lengthOf,
} from "./wire.js";

/** hivemind's `CompressionType`, with its numbers on the wire. */
export const Compression = {
  NONE: 0,
  MEANSTD_16BIT: 1,
  FLOAT16: 2,
  QUANTILE_8BIT: 3,
  UNIFORM_8BIT: 4,
  BLOCKWISE_8BIT: 5,
} as const;
export type Compression = (typeof Compression)[keyof typeof Compression];

/** hivemind's `Tensor` message. In a stream, only the first part of a tensor has more than a buffer. */
export interface TensorMessage {
  buffer: Uint8Array;
  size: readonly number[];
  requiresGrad: boolean;
  /** A torch name such as `float32`: the type before compression. */
  dtype: string;
  compression: Compression;
  chunks: number;
}

export interface ExpertRequest {
  uid: string;
  tensors: readonly TensorMessage[];
  /** msgpack, or empty. */
  metadata: Uint8Array;
}

export interface ExpertResponse {
  tensors: readonly TensorMessage[];
  metadata: Uint8Array;
}

export interface ExpertUID {
  uid: string;
}

export interface ExpertInfo {
  serializedInfo: Uint8Array;
}

/** Decoding gives every field, with protobuf's default where it was absent. Buffers view the input. */
export interface MessageCodec<T> {
  encode(message: T): Uint8Array;
  decode(bytes: Uint8Array): T;
  /** The bytes of `encode`, in pieces that view the large buffers. */
  encodePieces?(message: T): readonly Uint8Array[];
}

const tensors = { id: 2, type: "Tensor", rule: "repeated" };
const metadata = { id: 3, type: "bytes" };
const schema = protobuf.Root.fromJSON({
  nested: {
    Tensor: {
      fields: {
        buffer: { id: 1, type: "bytes" },
        size: { id: 2, type: "uint32", rule: "repeated" },
        requiresGrad: { id: 3, type: "bool" },
        dtype: { id: 4, type: "string" },
        compression: { id: 5, type: "int32" },
        chunks: { id: 6, type: "int32" },
      },
    },
    ExpertRequest: { fields: { uid: { id: 1, type: "string" }, tensors, metadata } },
    ExpertResponse: { fields: { tensors, metadata } },
    ExpertUID: { fields: { uid: { id: 1, type: "string" } } },
    ExpertInfo: { fields: { serializedInfo: { id: 1, type: "bytes" } } },
  },
});

const NO_BYTES = new Uint8Array(0);

const types = schema.nested as Record<string, protobuf.Type>;
const write = (name: string, message: object): Uint8Array => types[name].encode(message).finish();

function read<T>(name: string, bytes: Uint8Array): T {
  try {
    if (name === "Tensor") checkTensor(bytes);
    else if (types[name].fields.tensors) checkTensors(bytes, tensors.id);
    return types[name].decode(bytes) as T;
  } catch (cause) {
    if (cause instanceof PollenError) throw cause;
    throw invalidArgument(`malformed ${name}: ${messageOf(cause)}`, { cause });
  }
}

// Decoders copy the fields, because protobufjs leaves defaults on the prototype, where a spread misses them,
// and gives an absent `bytes` field as an empty Array.
const ownBytes = (bytes: Uint8Array): Uint8Array => (bytes.length > 0 ? bytes : NO_BYTES);

function ownTensor({ buffer, size, requiresGrad, dtype, compression, chunks }: TensorMessage): TensorMessage {
  return { buffer: ownBytes(buffer), size, requiresGrad, dtype, compression, chunks };
}

const isLarge = (bytes: Uint8Array | undefined) => (bytes?.length ?? 0) >= LARGE_FIELD_BYTES;
const withoutBuffer = (tensor: TensorMessage) => write("Tensor", { ...tensor, buffer: undefined });

function encoders<T>(encodePieces: (message: T) => Uint8Array[]): Omit<MessageCodec<T>, "decode"> {
  return {
    encodePieces,
    encode(message) {
      const pieces = encodePieces(message);
      return pieces.length === 1 ? pieces[0] : joinPieces(pieces);
    },
  };
}

function writeWithTensors(name: string, message: ExpertResponse): Uint8Array[] {
  if (!message.tensors?.some(({ buffer }) => isLarge(buffer))) return [write(name, message)];
  const pieces = [write(name, { ...message, tensors: [] })];
  let offset = pieces[0].length;
  for (const tensor of message.tensors) {
    const field = alignedTensor(tensors.id, offset, tensor.buffer, withoutBuffer(tensor));
    offset += lengthOf(field);
    pieces.push(...field);
  }
  return pieces;
}

export const TensorMessage: MessageCodec<TensorMessage> = {
  ...encoders((tensor: TensorMessage) =>
    isLarge(tensor.buffer)
      ? [fieldHeader(1, tensor.buffer.length), tensor.buffer, withoutBuffer(tensor)]
      : [write("Tensor", tensor)],
  ),
  decode: (bytes) => ownTensor(read("Tensor", bytes)),
};

export const ExpertRequest: MessageCodec<ExpertRequest> = {
  ...encoders((message: ExpertRequest) => writeWithTensors("ExpertRequest", message)),
  decode(bytes) {
    const message = read<ExpertRequest>("ExpertRequest", bytes);
    return {
      uid: message.uid,
      tensors: message.tensors.map(ownTensor),
      metadata: ownBytes(message.metadata),
    };
  },
};

export const ExpertResponse: MessageCodec<ExpertResponse> = {
  ...encoders((message: ExpertResponse) => writeWithTensors("ExpertResponse", message)),
  decode(bytes) {
    const message = read<ExpertResponse>("ExpertResponse", bytes);
    return { tensors: message.tensors.map(ownTensor), metadata: ownBytes(message.metadata) };
  },
};

export const ExpertUID: MessageCodec<ExpertUID> = {
  encode: (message) => write("ExpertUID", message),
  decode: (bytes) => ({ uid: read<ExpertUID>("ExpertUID", bytes).uid }),
};

export const ExpertInfo: MessageCodec<ExpertInfo> = {
  ...encoders(({ serializedInfo }: ExpertInfo) =>
    isLarge(serializedInfo)
      ? [fieldHeader(1, serializedInfo.length), serializedInfo]
      : [write("ExpertInfo", { serializedInfo })],
  ),
  decode: (bytes) => ({ serializedInfo: ownBytes(read<ExpertInfo>("ExpertInfo", bytes).serializedInfo) }),
};
