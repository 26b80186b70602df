import { invalidArgument } from "@pollen-ml/core";
import { z } from "zod";

/** Triton's gRPC clients send integers as 64-bit ones. */
export const numeric = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === "bigint" ? Number(value) : value), schema);

/** Checks data against a schema. The error names the subject and the first field at fault. */
export function validate<T>(schema: z.ZodType<T>, data: unknown, subject: string): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  const field = path.length > 0 ? `'${path.join(".")}' in ` : "";
  throw invalidArgument(`${field}${subject}: ${message}`, { cause: result.error });
}
