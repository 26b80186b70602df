import protobuf from "protobufjs";
import { schema } from "../protocol/schema.js";
import type { ModelConfig } from "./model-config.js";

export const configType: protobuf.Type = schema.lookupType("inference.ModelConfig");

export interface ParsedConfig {
  readonly config: ModelConfig;
  /**
   * What the source sets, as paths without list positions or map keys, such as `input.reshape.shape`, or
   * `dynamic_batching` for a message with nothing set in it. A scalar at its default counts as unset, except
   * `max_batch_size`, where a written 0 turns batching off.
   */
  readonly fields: ReadonlySet<string>;
}

type Plain = Record<string, unknown>;

export function normalise(message: protobuf.Message): ParsedConfig {
  const plain = configType.toObject(message, { longs: Number, enums: String });
  const fields: string[] = [];
  const config = completeMessage(configType, plain, "", fields) as unknown as ModelConfig;
  return { config, fields: new Set(fields) };
}

function completeMessage(type: protobuf.Type, given: Plain, path: string, fields: string[]): Plain {
  const complete: Plain = {};
  const fieldsBefore = fields.length;
  for (const field of type.fieldsArray) {
    const value = given[field.name];
    const fieldPath = path ? `${path}.${field.name}` : field.name;
    const completeValue = (item: unknown) => {
      if (field.resolvedType instanceof protobuf.Type) {
        return completeMessage(field.resolvedType, item as Plain, fieldPath, fields);
      }
      if (field.repeated || field.map || item !== defaultOf(field)) fields.push(fieldPath);
      return item;
    };
    if (field.map) {
      const entries = Object.entries(value ?? {});
      complete[field.name] = Object.fromEntries(entries.map(([key, item]) => [key, completeValue(item)]));
    } else if (field.repeated) {
      complete[field.name] = ((value ?? []) as unknown[]).map(completeValue);
    } else if (value !== undefined) {
      complete[field.name] = completeValue(value);
    } else if (!field.partOf && !(field.resolvedType instanceof protobuf.Type)) {
      complete[field.name] = defaultOf(field);
    }
  }
  if (path && fields.length === fieldsBefore) fields.push(path);
  return complete;
}

function defaultOf({ resolvedType, long, typeDefault }: protobuf.Field): unknown {
  if (resolvedType instanceof protobuf.Enum) return resolvedType.valuesById[0];
  return long ? 0 : typeDefault;
}

/** Marks `max_batch_size` as set if the source has it, which a protobuf message cannot say of a 0. */
export function withStatedBatchSize({ config, fields }: ParsedConfig, stated: boolean): ParsedConfig {
  return { config, fields: stated ? new Set(fields).add("max_batch_size") : fields };
}
