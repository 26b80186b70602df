import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

/** The `inference` package. Fields keep their snake_case names, which the HTTP API also uses. */
export const schema: protobuf.Root = new protobuf.Root().loadSync(
  fileURLToPath(new URL("../../proto/grpc_service.proto", import.meta.url)),
  { keepCase: true },
);
schema.resolveAll();
