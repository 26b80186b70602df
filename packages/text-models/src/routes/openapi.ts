import { createRequire } from "node:module";
import { z } from "zod";
import type { Dialect, Route } from "./route.js";

export const TRUNCATED_COUNT = "x-truncated-count";
export const TRUNCATED_INDICES = "x-truncated-indices";
/** Keeps the headers within the 4 KB that proxies allow. */
export const MAX_LISTED_INDICES = 256;

const TRUNCATION_HEADERS = {
  [TRUNCATED_COUNT]: {
    description: "How many inputs were cut to fit the model. Absent when none was.",
    schema: { type: "integer" },
  },
  [TRUNCATED_INDICES]: {
    description: `The first ${MAX_LISTED_INDICES} of them, separated by commas.`,
    schema: { type: "string" },
  },
};

function content(type: z.ZodType): object {
  const { $schema, ...schema } = z.toJSONSchema(type, { io: "input", unrepresentable: "any" });
  return { "application/json": { schema } };
}

function operation({ method, path, summary, input, output }: Route, dialect: Dialect): object {
  const parameters = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const isPost = method === "POST";
  return {
    summary,
    tags: [dialect.name],
    ...(isPost ? { requestBody: { required: true, content: content(input) } } : { parameters }),
    responses: {
      200: {
        description: "The result",
        content: content(output),
        headers: isPost ? TRUNCATION_HEADERS : undefined,
      },
      default: { description: "An error", content: content(dialect.errorSchema) },
    },
  };
}

export function openApiDocument(dialects: readonly Dialect[]): object {
  const paths = dialects.flatMap((dialect) =>
    dialect.routes.map((route) => [route.path, { [route.method.toLowerCase()]: operation(route, dialect) }]),
  );
  return {
    openapi: "3.1.0",
    info: {
      title: "Pollen text models",
      version: createRequire(import.meta.url)("../../package.json").version,
    },
    paths: Object.fromEntries(paths),
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    security: [{}, { token: [] }],
  };
}
