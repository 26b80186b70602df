import type { FastifyPluginAsync } from "fastify";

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
  /** Callers may load and unload models only when this is "explicit". */
  readonly modelControl?: "none" | "explicit";
  /** The largest request, after decompression. 64 MiB over HTTP and 512 MiB over gRPC by default. */
  readonly maxRequestBytes?: number;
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
