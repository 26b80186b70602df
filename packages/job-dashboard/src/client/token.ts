import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { invalidArgument, messageOf } from "@pollen-ml/core";

/** The token in `RAY_AUTH_TOKEN`, or else in the file that `RAY_AUTH_TOKEN_PATH` names. */
export function tokenFromEnvironment(env = process.env): string | undefined {
  const token = env.RAY_AUTH_TOKEN?.trim();
  if (token) return token;
  if (!env.RAY_AUTH_TOKEN_PATH) return undefined;
  try {
    const stored = readFileSync(env.RAY_AUTH_TOKEN_PATH, "utf8").trim();
    if (!stored) throw new Error(`${env.RAY_AUTH_TOKEN_PATH} is empty`);
    return stored;
  } catch (error) {
    throw invalidArgument(`RAY_AUTH_TOKEN_PATH: ${messageOf(error)}`);
  }
}

/** The token that Ray's own client would send. */
export function defaultToken(): string | undefined {
  const file = join(homedir(), ".ray", "auth_token");
  return tokenFromEnvironment() ?? (existsSync(file) ? readFileSync(file, "utf8").trim() : undefined);
}
