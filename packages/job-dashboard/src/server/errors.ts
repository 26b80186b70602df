import { type ErrorCode, HTTP_STATUS, PollenError } from "@pollen-ml/core";
import { Refusal } from "@pollen-ml/http-guard";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";

/** Where Ray's status is not the usual one. */
const RAY_STATUS: Partial<Record<ErrorCode, number>> = { ALREADY_EXISTS: 500, FAILED_PRECONDITION: 500 };

export function statusOf(error: FastifyError | PollenError): number {
  if (error instanceof Refusal) return error.reason === "wrong-token" ? 403 : error.statusCode;
  if (error instanceof PollenError) return RAY_STATUS[error.code] ?? HTTP_STATUS[error.code];
  return error.code === "ENOSPC" ? 507 : (error.statusCode ?? 500);
}

/** Errors are plain text, as Ray's are. */
export function sendError(error: FastifyError, _request: FastifyRequest, reply: FastifyReply): void {
  reply.code(statusOf(error)).type("text/plain; charset=utf-8").send(error.message);
}
