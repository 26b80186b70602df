import { HTTP_STATUS, PollenError } from "@pollen-ml/core";

export type RefusalReason = "host" | "origin" | "missing-token" | "wrong-token";

/** What the guard passes to the server's error handler. */
export class Refusal extends PollenError {
  readonly reason: RefusalReason;
  readonly statusCode: number;

  constructor(reason: RefusalReason, message: string) {
    super(reason === "host" || reason === "origin" ? "PERMISSION_DENIED" : "UNAUTHENTICATED", message);
    this.reason = reason;
    this.statusCode = HTTP_STATUS[this.code];
  }
}
