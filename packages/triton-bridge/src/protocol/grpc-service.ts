import type { MethodDefinition } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import { JOIN_BELOW_BYTES } from "./chunks.js";
import { lengthOf } from "./grpc-frames.js";
import type { ModelInferRequest, ModelInferResponse, ModelStreamInferResponse } from "./grpc-messages.js";
import { schema } from "./schema.js";

/** A control message as a plain object: enums by name, 64-bit integers as numbers, defaults filled in. */
// biome-ignore lint/suspicious/noExplicitAny: the `.proto` file holds the types, and each caller narrows its own
export type ControlMessage = Record<string, any>;

export type ControlMethod =
  | `Server${"Live" | "Ready" | "Metadata"}`
  | `Model${"Ready" | "Metadata" | "Config" | "Statistics"}`
  | `Repository${"Index" | "ModelLoad" | "ModelUnload"}`
  | `${"System" | "Cuda"}SharedMemory${"Status" | "Register" | "Unregister"}`
  | "TraceSetting"
  | "LogSettings";

export type InferenceService = Record<ControlMethod, MethodDefinition<ControlMessage, ControlMessage>> & {
  ModelInfer: MethodDefinition<ModelInferRequest, ModelInferResponse>;
  ModelStreamInfer: MethodDefinition<ModelInferRequest, ModelStreamInferResponse>;
};

export const SERVICE_NAME = "inference.GRPCInferenceService";
const PLAIN_OBJECT = { longs: Number, enums: String, defaults: true, oneofs: true };
const ROOM_FOR_FIELDS_BYTES = 256;
const ROOM_PER_TENSOR_BYTES = 64;

function controlCodec(type: protobuf.Type) {
  return {
    serialize: (message: object) => type.encode(type.fromObject(message)).finish(true) as Buffer,
    deserialize: (bytes: Buffer): object => type.toObject(type.decode(bytes), PLAIN_OBJECT),
  };
}

/** Inference messages skip the conversions, and are written into a buffer that need not grow. */
function inferenceCodec(type: protobuf.Type) {
  return {
    serialize(message: ControlMessage): Buffer {
      const raw: readonly Uint8Array[] =
        message.raw_input_contents ?? (message.infer_response ?? message).raw_output_contents ?? [];
      let size = ROOM_FOR_FIELDS_BYTES;
      for (const bytes of raw) size += ROOM_PER_TENSOR_BYTES + bytes.length;
      const writer = protobuf.Writer.create();
      writer.buf = Buffer.allocUnsafe(size);
      return type.encode(message, writer).finish(true) as Buffer;
    },
    deserialize: (bytes: Buffer): object => type.decode(bytes),
  };
}

function defineMethod(method: protobuf.Method): MethodDefinition<ControlMessage, ControlMessage> {
  const codec = method.name.endsWith("Infer") ? inferenceCodec : controlCodec;
  const request = codec(method.resolvedRequestType as protobuf.Type);
  const response = codec(method.resolvedResponseType as protobuf.Type);
  return {
    path: `/${method.parent?.fullName.slice(1)}/${method.name}`,
    requestStream: Boolean(method.requestStream),
    responseStream: Boolean(method.responseStream),
    requestSerialize: request.serialize,
    requestDeserialize: request.deserialize,
    responseSerialize: response.serialize,
    responseDeserialize: response.deserialize,
  };
}

/** A service for grpc-js: pass it to `Server.addService`. */
export function defineService(service: protobuf.Service): Record<string, ReturnType<typeof defineMethod>> {
  return Object.fromEntries(service.methodsArray.map((method) => [method.name, defineMethod(method)]));
}

export const inferenceService = defineService(schema.lookupService(SERVICE_NAME)) as InferenceService;

const LENGTH_DELIMITED = 2;

/** Returns what writes the tag and the length that come before a field's bytes. */
function fieldStart(type: string, field: string): (length: number) => Uint8Array {
  const tag = (schema.lookupType(`inference.${type}`).fields[field].id << 3) | LENGTH_DELIMITED;
  return (length) => protobuf.Writer.create().uint32(tag).uint32(length).finish();
}

const inferResponseStart = fieldStart("ModelStreamInferResponse", "infer_response");
const allSmall = (raw: readonly Uint8Array[]) => raw.every(({ length }) => length < JOIN_BELOW_BYTES);

// Serialised messages as chunks, in which large tensors are viewed instead of copied.

function chunker<Field extends string, Message extends Record<Field, readonly Uint8Array[]>>(
  type: string,
  field: Field,
  serialize: (message: Message) => Uint8Array,
): (message: Message) => Uint8Array[] {
  const start = fieldStart(type, field);
  return (message) => {
    const raw = message[field];
    if (allSmall(raw)) return [serialize(message)];
    return [serialize({ ...message, [field]: [] }), ...raw.flatMap((bytes) => [start(bytes.length), bytes])];
  };
}

const { requestSerialize, responseSerialize } = inferenceService.ModelInfer;
export const inferRequestChunks = chunker("ModelInferRequest", "raw_input_contents", requestSerialize);
export const inferResponseChunks = chunker("ModelInferResponse", "raw_output_contents", responseSerialize);

/** A message with an error has no tensors. */
export function streamResponseChunks(message: ModelStreamInferResponse): Uint8Array[] {
  if (allSmall(message.infer_response?.raw_output_contents ?? []))
    return [inferenceService.ModelStreamInfer.responseSerialize(message)];
  const chunks = inferResponseChunks(message.infer_response as ModelInferResponse);
  return [inferResponseStart(lengthOf(chunks)), ...chunks];
}
