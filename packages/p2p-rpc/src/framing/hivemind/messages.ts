import protobufjs from "protobufjs/light.js";
import { protobuf } from "../../rpc/codecs.js";

/** The daemon's `PersistentConnectionRequest`, which carries both a unary request and its reply. */
export interface Envelope {
  callId: Uint8Array;
  callUnary?: { peer: Uint8Array; proto: string; data: Uint8Array } | null;
  unaryResponse?: { result?: "response" | "error"; response?: Uint8Array; error?: Uint8Array } | null;
}

// proto2, so that an empty `data` or `response` is still written. Python waits forever without it.
const edition = "proto2";
const schema = protobufjs.Root.fromJSON({
  nested: {
    Envelope: {
      edition,
      fields: {
        callId: { id: 1, type: "bytes", rule: "required" },
        callUnary: { id: 3, type: "Request" },
        unaryResponse: { id: 4, type: "Response" },
      },
    },
    Request: {
      edition,
      fields: {
        peer: { id: 1, type: "bytes" },
        proto: { id: 2, type: "string" },
        data: { id: 3, type: "bytes", rule: "required" },
      },
    },
    Response: {
      edition,
      oneofs: { result: { oneof: ["response", "error"] } },
      fields: { response: { id: 1, type: "bytes" }, error: { id: 2, type: "bytes" } },
    },
    RPCError: { edition, fields: { message: { id: 1, type: "string" } } },
  },
} as protobufjs.INamespace);

export const Envelope = protobuf<Envelope>(schema.lookupType("Envelope"));
export const RPCError = protobuf<{ message: string }>(schema.lookupType("RPCError"));
