import { toPollenError } from "@pollen-ml/core";
import { TRITON_GRPC_STATUS } from "../../protocol/index.js";

/** Statuses travel in a header, and clients drop a call whose headers pass 8 KiB once escaped. */
const MAX_DETAILS_LENGTH = 800;

export function grpcError(error: unknown): { code: number; details: string } {
  const { code, message } = toPollenError(error);
  // The round trip replaces lone surrogates, on which grpc-js throws.
  return {
    code: TRITON_GRPC_STATUS[code],
    details: Buffer.from(message.slice(0, MAX_DETAILS_LENGTH)).toString(),
  };
}
