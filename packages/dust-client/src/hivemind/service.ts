import { defineService, type Stub } from "@pollen-ml/p2p-rpc";
import {
  ExpertInfo,
  ExpertRequest,
  ExpertResponse,
  ExpertUID,
} from "@pollen-ml/tensor-serialization/hivemind";

const unary = { request: ExpertRequest, response: ExpertResponse } as const;
const streaming = { ...unary, requestStream: true, responseStream: true } as const;

/** hivemind's service for experts. */
export const ConnectionHandler = defineService("ConnectionHandler", {
  rpc_info: { request: ExpertUID, response: ExpertInfo },
  rpc_forward: unary,
  rpc_backward: unary,
  rpc_forward_stream: streaming,
  rpc_backward_stream: streaming,
});

export type ExpertStub = Stub<typeof ConnectionHandler.methods>;

/** A prefix and one or more coordinates, such as `ffn.3.0`. */
export function isExpertUid(name: string): boolean {
  return /^[^.]+(\.(0|[1-9]\d*))+$/.test(name);
}
