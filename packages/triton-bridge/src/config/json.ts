import { invalidArgument, messageOf } from "@pollen-ml/core";
import protojson from "protobufjs/ext/protojson.js";
import type { ModelConfig, ModelConfigInit } from "./model-config.js";
import { configType, normalise, type ParsedConfig, withStatedBatchSize } from "./normalise.js";

/**
 * Parses config JSON, as text or already parsed, in HTTP's form or gRPC's: wrapped in `config` or not,
 * snake_case or camelCase, 64-bit integers as numbers or strings, defaults shown or dropped.
 */
export function parseConfigJson(json: string | object, { ignoreUnknownFields = false } = {}): ParsedConfig {
  try {
    const parsed = typeof json === "string" ? JSON.parse(json.replace(/^\uFEFF/, "")) : json;
    const bare = parsed?.config ?? parsed;
    const message = protojson.fromJson(configType, bare, { ignoreUnknownFields });
    return withStatedBatchSize(normalise(message), (bare.max_batch_size ?? bare.maxBatchSize) !== undefined);
  } catch (cause) {
    throw invalidArgument(`invalid model config: ${messageOf(cause).replace(".inference.", "")}`, { cause });
  }
}

/**
 * Fills in the defaults. The result is Triton's HTTP JSON as it stands, and `{ config }` is the
 * `ModelConfig` response of `inferenceService`.
 */
export function createConfig(init: ModelConfigInit): ModelConfig {
  return normalise(configType.fromObject(init)).config;
}
