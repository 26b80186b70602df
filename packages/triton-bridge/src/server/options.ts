import type { Device } from "@pollen-ml/model-runtime";
import type { FastifyPluginAsync } from "fastify";
import type { LeveledLog } from "./extensions/log-settings.js";

/** PEM text or bytes. */
export interface ServerTlsOptions {
  readonly cert: string | Buffer;
  readonly key: string | Buffer;
  /** When set, every caller needs a certificate that one of these authorities has signed. */
  readonly clientCa?: string | Buffer;
}

export interface TraceOptions {
  /** An OTLP/HTTP collector's address, such as `http://localhost:4318/v1/traces`. */
  readonly url: string;
  /** One request in this many is traced, besides those whose `traceparent` asks for it. 1,000 by default. */
  readonly rate?: number;
  readonly serviceName?: string;
}

export interface ServerOptions {
  /** 127.0.0.1 by default. Any address beyond loopback needs a token. */
  readonly host?: string;
  /** 8000, 8001 and 8002 by default. 0 takes a free port. */
  readonly httpPort?: number;
  readonly grpcPort?: number;
  readonly metricsPort?: number;
  /** When set, every call but a health check needs `Authorization: Bearer TOKEN`. */
  readonly token?: string;
  /** Names to answer to besides loopback ones, such as a reverse proxy's. */
  readonly allowedHosts?: readonly string[];
  /** The origins of web pages that may call the HTTP port, which then answers CORS requests. */
  readonly allowedOrigins?: readonly string[];
  /** For all three ports. */
  readonly tls?: ServerTlsOptions;
  /** Callers may have the server read and write this user's POSIX shared memory. Linux only. */
  readonly allowSharedMemory?: boolean;
  readonly trace?: TraceOptions;
  /** The logger that the log settings act on. */
  readonly log?: LeveledLog;
  /** Callers may load and unload models only when this is "explicit". */
  readonly modelControl?: "none" | "explicit";
  /** The largest request, after decompression. 64 MiB over HTTP and 512 MiB over gRPC by default. */
  readonly maxRequestBytes?: number;
  /** Where models run unless their config names a kind of instance. "cpu" by default. */
  readonly device?: Device;
  /** A further condition for reporting the server as ready. */
  readonly isReady?: () => boolean;
  /** More routes for the HTTP port, behind the same guard. */
  readonly plugins?: readonly FastifyPluginAsync[];
}

/** A port that is being served. */
export interface Listener {
  readonly port: number;
  /** Takes no more calls, and resolves when those in flight have ended. Aborting `deadline` cuts them off. */
  stop(deadline: AbortSignal): Promise<void>;
}
