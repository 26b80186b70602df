import { toPollenError } from "@pollen-ml/core";
import { TRITON_GRPC_STATUS } from "../../protocol/index.js";

/** Statuses travel in a header, and clients drop a call whose headers pass 8 KiB once escaped. */
const MAX_DETAILS_LENGTH = 800;

export interface GrpcError {
  readonly code: number;
  readonly details: string;
}

export function grpcError(error: unknown): GrpcError {
  const { code, message } = toPollenError(error);
  // The round trip replaces lone surrogates, which cannot be escaped.
  return {
    code: TRITON_GRPC_STATUS[code],
    details: Buffer.from(message.slice(0, MAX_DETAILS_LENGTH)).toString(),
  };
}
