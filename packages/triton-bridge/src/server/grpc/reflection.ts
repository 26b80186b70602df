import protobuf from "protobufjs";
import descriptor from "protobufjs/ext/descriptor.js";
import { type ControlMessage, defineService } from "../../protocol/grpc-service.js";
import { TRITON_GRPC_STATUS } from "../../protocol/index.js";
import { loadSchema, schema } from "../../protocol/schema.js";

const reflection = loadSchema("reflection.proto");
const codec = defineService(reflection.lookupService("ServerReflection")).ServerReflectionInfo;

/** Each package is one file that imports nothing. */
const files = [schema, loadSchema("health.proto"), reflection].map((root) => {
  const [file] = (root as unknown as ControlMessage).toDescriptor("proto3").file as ControlMessage[];
  const scope = root.lookup(file.package) as protobuf.Namespace;
  for (const message of file.messageType) standardise(message, scope.lookupType(message.name));
  for (const { method: methods } of file.service) {
    for (const method of methods) {
      method.inputType = scope.lookupType(method.inputType).fullName;
      method.outputType = scope.lookupType(method.outputType).fullName;
    }
  }
  return {
    root,
    name: file.name as string,
    services: (file.service as ControlMessage[]).map(({ name }) => ({ name: `${file.package}.${name}` })),
    bytes: descriptor.FileDescriptorProto.encode(file).finish(),
  };
});

/** protobufjs writes relative type names and its own names for map entries, which Go and C++ refuse. */
function standardise(message: ControlMessage, type: protobuf.Type): void {
  for (const field of message.field) {
    const { map, resolvedType } = type.fields[field.name];
    if (!map) {
      if (resolvedType) field.typeName = resolvedType.fullName;
      continue;
    }
    const entry = message.nestedType.find(
      ({ name, options }: ControlMessage) => name === field.typeName && options?.mapEntry,
    );
    entry.name = `${protobuf.util.ucFirst(protobuf.util.camelCase(field.name))}Entry`;
    field.typeName = `${type.fullName}.${entry.name}`;
    if (resolvedType) entry.field[1].typeName = resolvedType.fullName;
  }
  for (const nested of message.nestedType) {
    if (!nested.options?.mapEntry) standardise(nested, type.get(nested.name) as protobuf.Type);
  }
}

function answer({ message_request: kind, file_by_filename, file_containing_symbol }: ControlMessage): object {
  if (kind === "list_services")
    return { list_services_response: { service: files.flatMap(({ services }) => services) } };
  const file = files.find(({ root, name }) =>
    file_containing_symbol ? root.lookup(`.${file_containing_symbol}`) : name === file_by_filename,
  );
  if (file) return { file_descriptor_response: { file_descriptor_proto: [file.bytes] } };
  return {
    error_response: { error_code: TRITON_GRPC_STATUS.NOT_FOUND, error_message: "no such file or symbol" },
  };
}

/** Answers one serialised request of `ServerReflectionInfo`. */
export function reflect(bytes: Buffer): Buffer {
  const request = codec.requestDeserialize(bytes);
  return codec.responseSerialize({ valid_host: request.host, original_request: request, ...answer(request) });
}
