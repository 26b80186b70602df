import { Command, Option } from "commander";
import { dataDirOption, port, repeatable, wholeNumber, withExample } from "../cli/options.js";
import { type TextModelFlags, withTextModelOptions } from "../cli/text-model-options.js";
import { type GenerationFlags, withGenerationFlags } from "../generation/flags.js";
import { type DashboardFlags, withDashboardFlags } from "../job/flags.js";
import { type TritonFlags, withTritonFlags } from "../serve/triton-flags.js";
import { type SwarmFlags, withSwarmFlags } from "../swarm/flags.js";

/** `int4` is for language models. Other text models then use `int8`. */
export interface ModelFlags extends Omit<TextModelFlags, "precision">, GenerationFlags {
  readonly precision?: TextModelFlags["precision"] | "int4";
}

export interface ServeOptions extends ModelFlags, DashboardFlags, SwarmFlags, TritonFlags {
  readonly models: readonly string[];
  readonly host: string;
  readonly httpPort: number;
  readonly grpcPort: number;
  readonly metricsPort: number;
  readonly token?: string;
  readonly allowedHost?: string[];
  readonly maxRequestBytes?: number;
  readonly device: "cpu" | "cuda";
  readonly threads?: number;
  readonly dataDir?: string;
  readonly logLevel: string;
}

/** Every option can also be set by its variable, such as POLLEN_HTTP_PORT. */
class CommandWithEnvironment extends Command {
  override addOption(option: Option): this {
    return super.addOption(option.env(`POLLEN_${option.name().toUpperCase().replaceAll("-", "_")}`));
  }
}

export function serveCommand(): Command {
  const command = new CommandWithEnvironment("serve")
    .description("serve models until stopped")
    .configureOutput({ outputError: (text, write) => write(text.replace("\n(Did", " (Did")) })
    .argument(
      "[models...]",
      "hub ids (owner/name[@revision]), model folders, .onnx files or Triton repositories",
    )
    .option("--host <address>", "where inference listens; beyond loopback it needs a token", "127.0.0.1")
    .option("--http-port <port>", "the HTTP port", port, 8000)
    .option("--grpc-port <port>", "the gRPC port", port, 8001)
    .option("--metrics-port <port>", "the port of Prometheus metrics", port, 8002)
    .option("--token <token>", "the token that inference needs (default: none on loopback, else generated)")
    .option(
      "--allowed-host <name>",
      "a further Host name to answer to, such as a proxy's; repeatable",
      repeatable,
    )
    .option(
      "--max-request-bytes <bytes>",
      "the largest request (default: 64 MiB over HTTP, 512 MiB over gRPC)",
      wholeNumber(1),
    )
    .addOption(new Option("--device <device>", "where models run").choices(["cpu", "cuda"]).default("cpu"))
    .option(
      "--threads <count>",
      "the threads for all models (default: the CPUs available)",
      wholeNumber(1, 1024),
    )
    .addOption(dataDirOption())
    .addOption(
      new Option("--log-level <level>", "the least that is logged")
        .choices(["debug", "info", "warn", "error", "silent"])
        .default("info"),
    )
    .option(
      "--config <file>",
      "a YAML or JSON file of these options and `models`; flags and POLLEN_* variables win",
    )
    .action(async (models: string[]) => {
      const { resolveOptions } = await import("../serve/config.js");
      const { serve } = await import("../serve/run.js");
      await serve(await resolveOptions(command, models));
    });
  return withExample(
    withDashboardFlags(
      withSwarmFlags(
        withGenerationFlags(withTextModelOptions(withTritonFlags(command), ["fp32", "int8", "int4"])),
      ),
    ),
    "pollen serve sentence-transformers/all-MiniLM-L6-v2 ./model_repository",
  );
}
