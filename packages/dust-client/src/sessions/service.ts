import { defineService, msgpack } from "@pollen-ml/p2p-rpc";
import { PollenInference } from "../native/service.js";

const { request: call, response: reply } = PollenInference.methods.rpc_infer;

/**
 * Sequences on the layers of a model. A stream is one sequence, whose state is freed when the stream ends.
 * Each step gets one reply. A failed one has the parameters `error_code` and `error`, and the stream goes on.
 *
 * A step can skip the way back to the caller. With `relay_to` and `relay_ticket`, its outputs also go straight
 * to that peer. There, a step with the same `ticket` comes without inputs and starts on those. The caller follows
 * it up with the same inputs once it has them, so a relay that fails costs only the time it would have saved.
 */
export const PollenSessions = defineService("PollenSessions", {
  rpc_session: { request: call, response: reply, requestStream: true, responseStream: true },
  /** Its `model` is the ticket. */
  rpc_relay: { request: call, response: msgpack },
  /** Takes a model's id, and answers with `expectedStepMs`. */
  rpc_measure: { request: msgpack, response: msgpack },
});
