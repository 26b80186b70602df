import type {
  InferRequest,
  InferResponse,
  Parameters,
  SequenceStep,
  Tensors,
} from "@pollen-ml/model-runtime";
import { type Codec, defineService, msgpack } from "@pollen-ml/p2p-rpc";
import { parseBid } from "../dust/bids.js";
import { decodePacket, encodePacket, list, malformed } from "./packet.js";

export interface InferCall {
  /** The model's id, which stands for its content. A name would not. */
  readonly model: string;
  readonly request: InferRequest;
  /** Of the outputs, in a backward call. */
  readonly gradients?: Tensors;
}

export interface InferReply {
  readonly response: InferResponse;
  /** The requests that the model already had when this one came, from all its callers. */
  readonly ahead: number;
}

function optional<T>(value: unknown, type: "string" | "number"): T | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === type) return value as T;
  throw malformed(`expected a ${type}`);
}

function readParameters(value: unknown): Parameters | undefined {
  if (value === null || value === undefined) return undefined;
  const isMap = Object.getPrototypeOf(value) === Object.prototype;
  if (isMap && Object.values(value).every((item) => typeof item !== "object")) return value as Parameters;
  throw malformed("parameters must be booleans, numbers or strings");
}

function readSequence(value: unknown): SequenceStep | undefined {
  if (value === null || value === undefined) return undefined;
  const [id, start, end] = list(value);
  if (typeof id === "string" || typeof id === "number" || typeof id === "bigint")
    return { id, start: start === true, end: end === true };
  throw malformed("a sequence needs an id");
}

function packed<T>(codec: Required<Omit<Codec<T>, "encode">>): Codec<T> {
  return { ...codec, encode: (message) => Buffer.concat(codec.encodePieces(message)) };
}

// Fields go by position. Add new ones at the end: an older reader ignores them.
const call = packed<InferCall>({
  encodePieces({ model, request, gradients }) {
    const { inputs, outputs, id, parameters, priority, timeoutMicros, sequence, bid, trace, hops } = request;
    const step = sequence && [sequence.id, sequence.start, sequence.end];
    const fields = [
      model,
      outputs,
      id,
      parameters,
      priority,
      timeoutMicros,
      step,
      bid,
      trace?.traceparent,
      hops,
    ];
    return encodePacket({ fields, groups: gradients ? [inputs, gradients] : [inputs] });
  },
  decode(bytes) {
    const { fields, groups } = decodePacket(bytes);
    const [model, outputs, id, parameters, priority, timeoutMicros, step, bid, traceparent, hops] = fields;
    const request = {
      inputs: groups[0] ?? {},
      outputs: outputs ? list(outputs).map(String) : undefined,
      id: optional<string>(id, "string"),
      parameters: readParameters(parameters),
      priority: optional<number>(priority, "number"),
      timeoutMicros: optional<number>(timeoutMicros, "number"),
      sequence: readSequence(step),
      bid: bid === null || bid === undefined ? undefined : parseBid(bid),
      trace: typeof traceparent === "string" ? { traceparent } : undefined,
      hops: optional<number>(hops, "number"),
    };
    return { model: String(model), request, gradients: groups[1] };
  },
});

const reply = packed<InferReply>({
  encodePieces: ({ response, ahead }) =>
    encodePacket({ fields: [response.parameters, ahead], groups: [response.outputs] }),
  decode(bytes) {
    const { fields, groups } = decodePacket(bytes);
    const response = { outputs: groups[0] ?? {}, parameters: readParameters(fields[0]) };
    return { response, ahead: optional<number>(fields[1], "number") || 0 };
  },
});

/** The whole `Model` contract between Pollen peers. */
export const PollenInference = defineService("PollenInference", {
  rpc_infer: { request: call, response: reply },
  rpc_stream: { request: call, response: reply, responseStream: true },
  rpc_backward: { request: call, response: reply },
  /** Answers with the peer's `Announcement`. */
  rpc_offers: { request: msgpack, response: msgpack },
});

/** Served by clients. A broker sends its `Announcement` here when it changes and when a peer connects. */
export const PollenDirectory = defineService("PollenDirectory", {
  rpc_announce: { request: msgpack, response: msgpack },
});
