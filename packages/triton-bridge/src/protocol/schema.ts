import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

/** A file of `proto/`. Fields keep their snake_case names, which the HTTP API also uses. */
export function loadSchema(file: string): protobuf.Root {
  const path = fileURLToPath(new URL(`../../proto/${file}`, import.meta.url));
  const root = new protobuf.Root().loadSync(path, { keepCase: true });
  root.resolveAll();
  return root;
}

/** The `inference` package. */
export const schema: protobuf.Root = loadSchema("grpc_service.proto");
