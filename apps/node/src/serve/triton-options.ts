import { readFile } from "node:fs/promises";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { ServerOptions } from "@pollen-ml/triton-bridge/server";
import type { TritonFlags } from "./triton-flags.js";

export async function tritonOptions(flags: TritonFlags): Promise<ServerOptions> {
  const { modelControlMode, allowSharedMemory, allowedOrigin, traceUrl, traceRate } = flags;
  if (traceRate && !traceUrl) throw invalidArgument("--trace-rate needs --trace-url");
  return {
    modelControl: modelControlMode === "explicit" ? "explicit" : "none",
    allowSharedMemory,
    allowedOrigins: allowedOrigin,
    trace: traceUrl ? { url: traceUrl, rate: traceRate } : undefined,
    tls: await readTls(flags),
  };
}

async function readTls({ tlsCert, tlsKey, tlsClientCa }: TritonFlags): Promise<ServerOptions["tls"]> {
  if (!(tlsCert || tlsKey || tlsClientCa)) return undefined;
  if (!tlsCert || !tlsKey) throw invalidArgument("TLS needs both --tls-cert and --tls-key");
  const read = (path: string) =>
    readFile(path).catch((cause) => {
      throw invalidArgument(`cannot read a TLS file: ${messageOf(cause)}`, { cause });
    });
  return {
    cert: await read(tlsCert),
    key: await read(tlsKey),
    clientCa: tlsClientCa ? await read(tlsClientCa) : undefined,
  };
}
