import { type Command, InvalidArgumentError, Option } from "commander";
import { repeatable, wholeNumber } from "../cli/options.js";

export interface TritonFlags {
  readonly modelControlMode: "none" | "poll" | "explicit" | "on-demand";
  readonly loadModel?: string[];
  readonly repositoryPollSecs: number;
  readonly modelMemoryBytes?: number;
  readonly responseCacheBytes?: number;
  readonly allowSharedMemory?: boolean;
  readonly allowedOrigin?: string[];
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsClientCa?: string;
  readonly traceUrl?: string;
  readonly traceRate?: number;
}

function httpUrl(text: string): string {
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Expected a URL such as http://localhost:4318/v1/traces.");
}

export function withTritonFlags(command: Command): Command {
  const modes =
    "poll follows a repository's files, explicit lets callers load and unload, on-demand loads on first use";
  return command
    .addOption(
      new Option("--model-control-mode <mode>", modes)
        .choices(["none", "poll", "explicit", "on-demand"])
        .default("none"),
    )
    .option(
      "--load-model <name>",
      "in explicit and on-demand mode, a repository's model to load at start, or *; repeatable",
      repeatable,
    )
    .option(
      "--repository-poll-secs <seconds>",
      "in poll mode, the time between two looks",
      wholeNumber(1, 86_400),
      15,
    )
    .option(
      "--model-memory-bytes <bytes>",
      "the memory for models, past which on-demand mode unloads (default: half of all)",
      wholeNumber(1),
    )
    .option(
      "--response-cache-bytes <bytes>",
      "for models with response_cache (default: 64 MiB)",
      wholeNumber(0),
    )
    .option("--allow-shared-memory", "let callers pass tensors in this user's system shared memory")
    .option(
      "--allowed-origin <origin>",
      "a web page's origin that may call inference (CORS); repeatable",
      repeatable,
    )
    .option("--tls-cert <file>", "serve HTTP, gRPC and metrics over TLS with this PEM certificate")
    .option("--tls-key <file>", "the certificate's key")
    .option("--tls-client-ca <file>", "ask every caller for a certificate that this authority has signed")
    .option("--trace-url <url>", "an OpenTelemetry collector (OTLP over HTTP) to send spans to", httpUrl)
    .option("--trace-rate <count>", "trace one request in this many (default: 1000)", wholeNumber(1));
}
