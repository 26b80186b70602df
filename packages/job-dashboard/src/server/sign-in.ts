import { bearerToken } from "@pollen-ml/http-guard";
import { parse, serialize } from "cookie";
import type { FastifyInstance, FastifyRequest } from "fastify";

const COOKIE = "ray-authentication-token";
const COOKIE_SECONDS = 30 * 86_400;

/** Ray's other two places for the token: a header that gets past proxies, and the page's cookie. */
export function findToken({ headers }: FastifyRequest): string | undefined {
  return (
    bearerToken(headers["x-ray-authorization"] as string | undefined) ?? parse(headers.cookie ?? "")[COOKIE]
  );
}

export function signInRoutes(app: FastifyInstance, token: string): void {
  const cookie = (value: string, maxAge: number, { headers }: FastifyRequest) => {
    const secure = headers.origin?.startsWith("https:");
    return serialize(COOKIE, value, { maxAge, secure, path: "/", httpOnly: true, sameSite: "strict" });
  };
  app.get("/api/authentication_mode", { config: { public: true } }, async () => ({
    authentication_mode: "token",
  }));
  // The guard has checked the token that these two were sent with.
  app.post("/api/authenticate", async (request, reply) => {
    reply.header("set-cookie", cookie(token, COOKIE_SECONDS, request));
    return { status: "authenticated" };
  });
  app.delete("/api/authenticate", async (request, reply) => {
    reply.header("set-cookie", cookie("", 0, request));
    return { status: "signed out" };
  });
}
