import { invalidArgument } from "@pollen-ml/core";

export interface Codec<T> {
  encode(message: T): Uint8Array;
  decode(bytes: Uint8Array): T;
  /** The bytes of `encode` as pieces that may view the message, which spares the copy of a large one. */
  encodePieces?(message: T): readonly Uint8Array[];
}

export const bytes: Codec<Uint8Array> = {
  encode(message) {
    if (!(message instanceof Uint8Array))
      throw invalidArgument(`expected a Uint8Array, got ${typeof message}`);
    return message;
  },
  decode: (message) => message,
};

/** A protobufjs `Type`, or a class that its code generator wrote. */
export interface ProtobufType {
  encode(message: never): { finish(shared?: boolean): Uint8Array };
  decode(bytes: Uint8Array): unknown;
}

export function protobuf<T>(type: ProtobufType): Codec<T> {
  return {
    // The writer is not used again, so its buffer needs no copy.
    encode: (message) => type.encode(message as never).finish(true),
    decode: (encoded) => type.decode(encoded) as T,
  };
}
