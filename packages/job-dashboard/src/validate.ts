import { invalidArgument } from "@pollen-ml/core";
import type { z } from "zod";

/** Parses `value` or throws an error that names the first field at fault. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject: string,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0];
  throw invalidArgument(`${subject}: ${path.length > 0 ? `${path.join(".")}: ` : ""}${message}`);
}

/** Ray's clients send null for what is not set. */
export function withoutNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}
