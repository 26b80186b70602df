import { randomUUID } from "node:crypto";
import { invalidArgument, toPollenError } from "@pollen-ml/core";
import type { Model, Tensors } from "@pollen-ml/model-runtime";
import type { CallContext, Handlers, Peer } from "@pollen-ml/p2p-rpc";
import type { InferCall, InferReply } from "../native/service.js";
import { PollenSessions } from "./service.js";
import { expectedStepMs } from "./spans.js";

type Caller = Pick<CallContext, "remoteId" | "signal">;

/** What serves single requests, with their bids. */
export interface StepServer {
  find(id: string): Model | undefined;
  answer(call: InferCall, caller: Caller): Promise<InferReply>;
}

const RELAY_TIMEOUT_MS = 5000;
const NEVER_ABORTED = new AbortController().signal;

export function sessionServicer(peer: Peer, server: StepServer): Handlers<typeof PollenSessions.methods> {
  /** By ticket, which only the caller and the peer before this one know. */
  const awaitingInputs = new Map<string, (inputs: Tensors) => void>();

  function firstToArrive(ticket: string, followUp: Promise<IteratorResult<InferCall>>): Promise<Tensors> {
    return new Promise<Tensors>((resolve, reject) => {
      awaitingInputs.set(ticket, resolve);
      followUp.then(({ value }) => resolve(value?.request.inputs ?? {}), reject);
    }).finally(() => awaitingInputs.delete(ticket));
  }

  // No caller can make this node dial anyone.
  function relay(peerId: string, ticket: string, inputs: Tensors): void {
    if (!peer.connectedPeers.includes(peerId)) return;
    const stub = PollenSessions.getStub(peer, peerId);
    stub.rpc_relay({ model: ticket, request: { inputs } }, { timeoutMs: RELAY_TIMEOUT_MS }).catch(() => {});
  }

  async function step({ model, request }: InferCall, caller: Caller): Promise<InferReply> {
    const { ticket, relay_to, relay_ticket, ...parameters } = request.parameters ?? {};
    try {
      const reply = await server.answer({ model, request: { ...request, parameters } }, caller);
      if (relay_to) relay(String(relay_to), String(relay_ticket), reply.response.outputs);
      return reply;
    } catch (cause) {
      const { code, message } = toPollenError(cause);
      return { response: { outputs: {}, parameters: { error_code: code, error: message } }, ahead: 0 };
    }
  }

  return {
    async *rpc_session(stream, context) {
      const calls = stream[Symbol.asyncIterator]();
      const id = randomUUID();
      let model: string | undefined;
      try {
        for (let next = await calls.next(); !next.done; next = await calls.next()) {
          const { request } = next.value;
          const sequence = { id, start: model === undefined, end: false };
          model ??= next.value.model;
          if (next.value.model !== model) throw invalidArgument("a session stays with one model");
          const ticket = request.parameters?.ticket;
          const followUp = ticket ? calls.next() : undefined;
          const inputs = followUp ? await firstToArrive(String(ticket), followUp) : request.inputs;
          yield await step({ model, request: { ...request, inputs, sequence } }, context);
          await followUp;
        }
      } finally {
        const request = { inputs: {}, sequence: { id, start: false, end: true } };
        if (model) await step({ model, request }, { remoteId: context.remoteId, signal: NEVER_ABORTED });
      }
    },
    rpc_relay({ model: ticket, request }) {
      awaitingInputs.get(ticket)?.(request.inputs);
      return null;
    },
    rpc_measure(id) {
      const model = server.find(String(id));
      return model ? expectedStepMs(model) : null;
    },
  };
}
