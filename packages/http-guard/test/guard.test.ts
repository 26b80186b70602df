import { PollenError } from "@pollen-ml/core";
import Fastify from "fastify";
import { describe, expect, it, vi } from "vitest";
import { createBearerCheck, httpGuard, isLoopback } from "../src/index.js";

async function server(options = {}, boundTo = "127.0.0.1") {
  const app = Fastify();
  await app.register(httpGuard, options);
  app.all("/", async () => "ok");
  app.get("/health", { config: { public: true } }, async () => "ok");
  await app.ready();
  vi.spyOn(app.server, "address").mockReturnValue({ address: boundTo, family: "IPv4", port: 8000 });
  app.server.emit("listening");
  return async (headers, url = "/", method = "GET") =>
    (await app.inject({ url, method, headers })).statusCode;
}

const bearer = { authorization: "Bearer secret" };

describe("Host", () => {
  it.each(["localhost:8000", "LOCALHOST.", "127.0.0.1:1", "127.8.0.1", "[::1]:8000", "app.localhost"])(
    "accepts %s",
    async (host) => expect(await (await server())({ host })).toBe(200),
  );

  it.each(["evil.test", "localhost.evil.test", "127.0.0.1.evil.test:80", "0.0.0.0", "192.0.2.1", "[::2]"])(
    "refuses %s on loopback, with the token too",
    async (host) => {
      const status = await server({ token: "secret" });
      expect(await status(bearer)).toBe(200);
      expect(await status({ host, ...bearer })).toBe(403);
      expect(await status({ host }, "/health")).toBe(403);
    },
  );

  it("accepts listed names on any port", async () => {
    const status = await server({ allowedHosts: ["Proxy.test"] });
    expect(await status({ host: "proxy.test:443" })).toBe(200);
    expect(await status({ host: "other.test" })).toBe(403);
  });

  it("accepts any name on an open server with a token", async () => {
    const status = await server({ token: "secret" }, "0.0.0.0");
    expect(await status({ host: "gpu-box.test", ...bearer })).toBe(200);
    expect(await status({ host: "gpu-box.test" })).toBe(401);
  });

  it("accepts addresses but no foreign name on an open server without a token", async () => {
    const status = await server({}, "0.0.0.0");
    expect(await status({ host: "192.0.2.1:8000" })).toBe(200);
    expect(await status({ host: "evil.test" })).toBe(403);
  });
});

describe("Origin", () => {
  const host = "localhost:8000";

  it("accepts the server's own pages and listed ones only", async () => {
    const status = await server({ allowedOrigins: ["https://App.test/"] });
    expect(await status({ host, origin: "http://localhost:8000" })).toBe(200);
    expect(await status({ host, origin: "https://app.test" })).toBe(200);
    for (const origin of ["http://localhost:3000", "http://evil.test", "null", ""]) {
      expect(await status({ host, origin }, "/", "DELETE")).toBe(403);
    }
  });

  it("refuses what another page embeds, but not a link from it", async () => {
    const status = await server();
    expect(await status({ "sec-fetch-site": "same-site", "sec-fetch-dest": "script" })).toBe(403);
    expect(await status({ "sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe" })).toBe(403);
    expect(await status({ "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" })).toBe(200);
  });

  it("names a listed origin that is none", async () => {
    await expect(server({ allowedOrigins: ["app.test"] })).rejects.toThrow(/'app.test' in allowedOrigins/);
  });
});

describe("token", () => {
  it("is needed everywhere but on public routes", async () => {
    const status = await server({ token: "secret" });
    expect(await status({})).toBe(401);
    expect(await status({}, "/unknown")).toBe(401);
    expect(await status({ authorization: "Bearer secreT" })).toBe(401);
    expect(await status({}, "/health")).toBe(200);
    expect(await status(bearer)).toBe(200);
  });

  it("may come from elsewhere", async () => {
    const status = await server({ token: "secret", findToken: (request) => request.headers["x-key"] });
    expect(await status({ "x-key": "secret" })).toBe(200);
    expect(await status({ "x-key": "other" })).toBe(401);
  });

  it("is checked on its own", () => {
    const check = createBearerCheck("secret");
    expect(["Bearer secret", "bearer  secret"].map(check)).toEqual([true, true]);
    expect([undefined, "secret", "Bearer secre", "Bearer secrets", "Basic secret"].some(check)).toBe(false);
    expect(() => createBearerCheck("")).toThrow(/empty/);
  });
});

it("lets the server shape the refusal", async () => {
  const app = Fastify();
  app.setErrorHandler((error, _request, reply) =>
    reply.code(error.statusCode).send([error instanceof PollenError, error.code, error.reason]),
  );
  await app.register(httpGuard, { token: "secret" });
  app.get("/", async () => "ok");
  expect((await app.inject("/")).json()).toEqual([true, "UNAUTHENTICATED", "missing-token"]);
});

it("tells loopback from other addresses", () => {
  expect(["::1", "::ffff:127.0.0.1", "127.0.0.1", "localhost"].every(isLoopback)).toBe(true);
  expect(["::", "0.0.0.0", "", "10.0.0.1", "notlocalhost"].some(isLoopback)).toBe(false);
});
