import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { FastifyInstance } from "fastify";
import { sendFile } from "./replies.js";

/** The UI library sets styles inline. Scripts come from this server only. */
const PAGE_POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'";

/** The page's files hold no data, and one of them is the sign-in form, so they need no token. */
export function pageRoutes(app: FastifyInstance, pageFolder?: string): void {
  const folder = () => pageFolder ?? dirname(createRequire(import.meta.url).resolve("#page"));
  const config = { public: true };
  app.get("/", { config }, (_request, reply) =>
    sendFile(reply.header("content-security-policy", PAGE_POLICY), folder(), "index.html"),
  );
  app.get<{ Params: { name: string } }>("/assets/:name", { config }, ({ params }, reply) =>
    sendFile(
      reply.header("cache-control", "max-age=31536000, immutable"),
      join(folder(), "assets"),
      params.name,
    ),
  );
}
