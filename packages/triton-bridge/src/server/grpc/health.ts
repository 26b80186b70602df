import type { handleUnaryCall, Server, ServerWritableStream } from "@grpc/grpc-js";
import { PollenError } from "@pollen-ml/core";
import { type ControlMessage, defineService, SERVICE_NAME } from "../../protocol/grpc-service.js";
import { loadSchema } from "../../protocol/schema.js";
import { grpcError } from "./errors.js";

export const healthService = defineService(loadSchema("health.proto").lookupService("Health"));

const WATCH_INTERVAL_MS = 200;

/** Adds `grpc.health.v1.Health`. Returns what ends its watches, which would keep a server from stopping. */
export function addHealth(server: Server, isReady: () => boolean): () => void {
  const watches = new Set<() => void>();
  function statusOf({ service }: ControlMessage): string {
    if (service !== "" && service !== SERVICE_NAME) return "SERVICE_UNKNOWN";
    return isReady() ? "SERVING" : "NOT_SERVING";
  }
  server.addService(healthService, {
    Check: (({ request }, respond) => {
      const status = statusOf(request);
      if (status !== "SERVICE_UNKNOWN") respond(null, { status });
      else respond(grpcError(new PollenError("NOT_FOUND", `there is no service '${request.service}'`)));
    }) satisfies handleUnaryCall<ControlMessage, object>,
    Watch(call: ServerWritableStream<ControlMessage, object>) {
      let last: string | undefined;
      function report(): void {
        const status = statusOf(call.request);
        if (status !== last) call.write({ status });
        last = status;
      }
      const timer = setInterval(report, WATCH_INTERVAL_MS);
      function end(): void {
        clearInterval(timer);
        if (!watches.delete(end) || call.cancelled) return;
        call.write({ status: "NOT_SERVING" });
        call.end();
      }
      watches.add(end);
      call.on("cancelled", end);
      report();
    },
  });
  return () => {
    for (const end of watches) end();
  };
}
