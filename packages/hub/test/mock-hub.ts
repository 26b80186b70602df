import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const hash = (algorithm, ...parts) =>
  createHash(algorithm)
    .update(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .digest("hex");

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

function describeFile([path, contents]) {
  const size = Buffer.byteLength(contents);
  const lfs = size > 1000 ? { oid: hash("sha256", contents), size } : undefined;
  return { type: "file", path, size, oid: hash("sha1", `blob ${size}\0`, lfs ? "pointer" : contents), lfs };
}

/** Serves the model `org/model`, one file per page of its listing. `hub.intercept` may answer first. */
export async function mockHub(files) {
  const cacheDirectory = await mkdtemp(join(tmpdir(), "hub-"));
  onTestFinished(() => rm(cacheDirectory, { recursive: true, force: true }));
  const commits = new Map();
  const refs = new Map();
  const hub = {
    requests: [],
    intercept: undefined,
    downloads: () => hub.requests.filter(({ url }) => url.includes("/resolve/")),
    publish(revision, contents) {
      const commit = hash("sha1", `${commits.size}`);
      commits.set(commit, contents);
      refs.set(revision, commit);
      return commit;
    },
  };
  const { url, stop } = await listen((request, response) => {
    hub.requests.push(request);
    if (hub.intercept?.(request, response)) return;
    const { pathname, searchParams } = new URL(request.url, url);
    const [, route, revision, path] =
      /^(?:\/api\/models)?\/org\/model\/(\w+)\/([^/]+)\/?(.*)$/.exec(pathname)?.map(decodeURIComponent) ?? [];
    if (!route) return response.writeHead(401, { "x-error-code": "RepoNotFound" }).end();
    const commit = refs.get(revision) ?? revision;
    const contents = commits.get(commit);
    if (!contents) return response.writeHead(404).end();
    if (route === "revision") return response.end(JSON.stringify({ sha: commit }));
    if (route === "tree") {
      const items = [{ type: "directory", path: "onnx" }, ...Object.entries(contents).map(describeFile)];
      const page = Number(searchParams.get("cursor"));
      if (page + 1 < items.length)
        response.setHeader("link", `<${url}${pathname}?cursor=${page + 1}>; rel="next"`);
      return response.end(JSON.stringify([items[page]]));
    }
    const bytes = Buffer.from(contents[path]);
    if (!request.headers.range) return response.end(bytes);
    const [first, last = bytes.length - 1] = request.headers.range.match(/\d+/g).map(Number);
    response.writeHead(206, { "content-range": `bytes ${first}-${last}/${bytes.length}` });
    response.end(bytes.subarray(first, last + 1));
  });
  const options = { endpoint: url, cacheDirectory, token: "", offline: false };
  return Object.assign(hub, {
    stop,
    options,
    commit: hub.publish("main", files),
    folder: join(cacheDirectory, "models--org--model"),
  });
}
