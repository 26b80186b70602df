import { invalidArgument } from "./errors.js";

interface Issue {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** What this needs of a zod schema. */
interface Schema<T> {
  safeParse(
    data: unknown,
  ): { success: true; data: T } | { success: false; error: { issues: readonly Issue[] } };
}

/** Checks data against a schema. The error names the subject and the first field at fault. */
export function validate<T>(schema: Schema<T>, data: unknown, subject: string): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  const field = path.length > 0 ? `'${path.join(".")}' in ` : "";
  throw invalidArgument(`${field}${subject}: ${message}`, { cause: result.error });
}
