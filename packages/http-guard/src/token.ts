import { timingSafeEqual } from "node:crypto";
import { invalidArgument } from "@pollen-ml/core";

const BEARER = /^bearer +/i;

/** The token in the value of an `Authorization` header, if its scheme is Bearer. */
export function bearerToken(authorization: string | undefined): string | undefined {
  if (authorization === undefined || !BEARER.test(authorization)) return undefined;
  return authorization.slice("bearer ".length).trim();
}

/** Compares with `token` in a time that does not depend on how much of it a guess has right. */
export function createTokenCheck(token: string): (candidate: string | undefined) => boolean {
  if (token === "") throw invalidArgument("the token is empty");
  const expected = Buffer.from(token);
  return (candidate) => {
    if (candidate === undefined) return false;
    const given = Buffer.from(candidate);
    return given.length === expected.length && timingSafeEqual(given, expected);
  };
}

/** The same check on a whole `Authorization` value, from an HTTP header or gRPC metadata. */
export function createBearerCheck(token: string): (authorization: string | undefined) => boolean {
  const isToken = createTokenCheck(token);
  return (authorization) => isToken(bearerToken(authorization));
}
