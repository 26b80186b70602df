import { basename, dirname } from "node:path";
import { checkLimit, invalidArgument, PollenError } from "@pollen-ml/core";
import type { FastifyInstance } from "fastify";
import type { JobManager } from "../jobs/manager.js";
import { type JobRoute, sendFile } from "./replies.js";

interface PackageRoute {
  Params: { protocol: string; name: string };
}

export function packageRoutes(app: FastifyInstance, { packages }: JobManager): void {
  // An upload goes to disk as it arrives, whatever type it claims.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  app.get<PackageRoute>("/api/packages/:protocol/:name", async ({ params: { protocol, name } }) => {
    if (protocol === "gcs" && (await packages.has(name))) return "";
    throw new PollenError("NOT_FOUND", `Package ${protocol}://${name} does not exist`);
  });

  app.put<PackageRoute>("/api/packages/:protocol/:name", async ({ params, headers, raw }) => {
    try {
      if (params.protocol !== "gcs")
        throw invalidArgument(`packages are uploaded as gcs, not ${params.protocol}`);
      checkLimit("the package", Number(headers["content-length"] ?? 0), packages.limit);
      await packages.put(params.name, raw.iterator({ destroyOnReturn: false }));
      return "";
    } finally {
      // Python reads the reply only once it has sent everything.
      raw.resume();
    }
  });
}

export function outputRoutes(app: FastifyInstance, manager: JobManager): void {
  app.get<JobRoute>("/api/jobs/:id/outputs", async ({ params }) => manager.outputs(params.id).list());

  app.get<JobRoute>("/api/jobs/:id/outputs/*", async ({ params }, reply) => {
    const path = await manager.outputs(params.id).locate(params["*"]);
    // A job's HTML or SVG must never run as a page of this server.
    reply.headers({
      "content-disposition": "attachment",
      "content-security-policy": "sandbox; default-src 'none'",
    });
    return sendFile(reply, dirname(path), basename(path));
  });

  app.get<JobRoute>("/api/jobs/:id/tensors/*", async ({ params }) =>
    manager.outputs(params.id).previewTensors(params["*"]),
  );
}
