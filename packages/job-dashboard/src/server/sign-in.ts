import { bearerToken } from "@pollen-ml/http-guard";
import { parse, serialize } from "cookie";
import type { FastifyInstance, FastifyRequest } from "fastify";

const RAY_COOKIE = "ray-authentication-token";
const COOKIE_SECONDS = 30 * 86_400;

/** A host's ports share their cookies, so two nodes or a node and a Ray would sign each other out. */
const cookieName = ({ port }: FastifyRequest) => `pollen-token-${port ?? "default"}`;

/** The other places for the token: Ray's header that gets past proxies, the page's cookie and Ray's. */
export function findToken(request: FastifyRequest): string | undefined {
  const { cookie = "", "x-ray-authorization": header } = request.headers;
  const cookies = parse(cookie);
  return bearerToken(header as string | undefined) ?? cookies[cookieName(request)] ?? cookies[RAY_COOKIE];
}

export function signInRoutes(app: FastifyInstance, token: string): void {
  const cookie = (value: string, maxAge: number, request: FastifyRequest) => {
    const secure = request.headers.origin?.startsWith("https:");
    return serialize(cookieName(request), value, {
      maxAge,
      secure,
      path: "/",
      httpOnly: true,
      sameSite: "strict",
    });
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
