import protobuf from "protobufjs/light.js";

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

/** `own` copies the fields, because protobufjs leaves defaults on the prototype, where a spread misses them. */
function messageCodec<T extends object>(name: string, own: (decoded: T) => T): MessageCodec<T> {
  const type = schema.lookupType(name);
  return {
    encode: (message) => type.encode(message).finish(),
    decode: (bytes) => own(type.decode(bytes) as T),
  };
}

const NO_BYTES = new Uint8Array(0);

// protobufjs gives an absent `bytes` field as an empty Array.
const ownBytes = (bytes: Uint8Array): Uint8Array => (bytes.length > 0 ? bytes : NO_BYTES);

function ownTensor({ buffer, size, requiresGrad, dtype, compression, chunks }: TensorMessage): TensorMessage {
  return { buffer: ownBytes(buffer), size, requiresGrad, dtype, compression, chunks };
}

export const TensorMessage: MessageCodec<TensorMessage> = messageCodec("Tensor", ownTensor);

export const ExpertRequest: MessageCodec<ExpertRequest> = messageCodec("ExpertRequest", (message) => ({
  uid: message.uid,
  tensors: message.tensors.map(ownTensor),
  metadata: ownBytes(message.metadata),
}));

export const ExpertResponse: MessageCodec<ExpertResponse> = messageCodec("ExpertResponse", (message) => ({
  tensors: message.tensors.map(ownTensor),
  metadata: ownBytes(message.metadata),
}));

export const ExpertUID: MessageCodec<ExpertUID> = messageCodec("ExpertUID", ({ uid }) => ({ uid }));

export const ExpertInfo: MessageCodec<ExpertInfo> = messageCodec("ExpertInfo", (message) => ({
  serializedInfo: ownBytes(message.serializedInfo),
}));
