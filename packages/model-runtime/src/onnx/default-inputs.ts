import { invalidArgument } from "@pollen-ml/core";
import protobuf from "protobufjs";

// In ONNX an optional input is one with an initializer of the same name. The Node binding hides such inputs
// and never feeds them, so the initializer is set aside and fed like any other value when a request has none.

const { root } = protobuf.parse(`
  syntax = "proto2";
  message Model { optional int64 ir_version = 1; optional Graph graph = 7; repeated bytes opset_import = 8; }
  message Graph { repeated bytes initializer = 5; repeated bytes input = 11; repeated bytes output = 12; }
  message Initializer { optional bytes name = 8; }
  message Input { optional bytes name = 1; }
`);

interface Model {
  readonly graph: { readonly initializer: Buffer[]; readonly input: Buffer[] };
}

/** A view, so writing to it changes the file's bytes. */
function nameIn(type: string, message: Buffer): Buffer {
  return (root.lookupType(type).decode(message) as unknown as { name: Buffer }).name;
}

/** Makes the named inputs of `file` ordinary ones, in place. Returns a model whose outputs are their defaults. */
export function detachDefaults(file: Buffer, names: readonly string[]): Uint8Array {
  const type = root.lookupType("Model");
  const model = type.decode(file) as unknown as Model;
  const find = (kind: string, messages: readonly Buffer[], name: string): Buffer => {
    const message = messages.find((candidate) => nameIn(kind, candidate).toString() === name);
    if (message) return message;
    throw invalidArgument(`'${name}' can be optional only as an input with an initializer of that name`);
  };
  const output = names.map((name) => find("Input", model.graph.input, name));
  const initializer = names.map((name) => find("Initializer", model.graph.initializer, name));
  const defaults = type.encode({ ...model, graph: { initializer, output } }).finish();
  for (const message of initializer) nameIn("Initializer", message)[0] ^= 0x80;
  return defaults;
}
