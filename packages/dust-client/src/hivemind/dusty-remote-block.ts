import type { CallOptions, Peer, Streamable } from "@pollen-ml/p2p-rpc";
import { type ExpertRequest, type ExpertResponse, msgpack } from "@pollen-ml/tensor-serialization/hivemind";
import { BID_KEY, CHARGED_KEY, readMetadata } from "../dust/bids.js";
import { noSpending, type SpendingPolicy } from "../dust/policies.js";
import { type Stake, stake } from "../dust/stake.js";
import { RemoteBlock, type RemoteBlockOptions } from "./remote-block.js";
import type { ExpertStub } from "./service.js";

/** A block whose every request carries the bid that a policy gives it. */
export class DustyRemoteBlock extends RemoteBlock {
  constructor(block: Pick<RemoteBlock, "stub" | "schema">, policy: SpendingPolicy) {
    super(dustyStub(block.stub, policy), block.schema);
  }

  static override async connect(
    peer: Peer,
    { policy = noSpending, ...options }: RemoteBlockOptions & { readonly policy?: SpendingPolicy },
  ): Promise<DustyRemoteBlock> {
    return new DustyRemoteBlock(await RemoteBlock.connect(peer, options), policy);
  }
}

function dustyStub(stub: ExpertStub, policy: SpendingPolicy): ExpertStub {
  const unary =
    (method: "rpc_forward" | "rpc_backward") => async (request: ExpertRequest, options?: CallOptions) => {
      const bid = stake(policy, request, method);
      let charged: number | undefined;
      try {
        const response = await stub[method](withBid(request, bid.points), options);
        charged = chargeOf(response);
        return response;
      } finally {
        bid.settle(charged);
      }
    };

  const streaming = (method: "rpc_forward_stream" | "rpc_backward_stream") =>
    async function* (parts: Streamable<ExpertRequest>, options?: CallOptions) {
      let bid: Stake | undefined;
      let charged: number | undefined;
      async function* firstWithBid() {
        for await (const part of parts) {
          if (bid) yield part;
          else {
            bid = stake(policy, part, method);
            yield withBid(part, bid.points);
          }
        }
      }
      try {
        for await (const response of stub[method](firstWithBid(), options)) {
          charged ??= chargeOf(response);
          yield response;
        }
      } finally {
        bid?.settle(charged);
      }
    };

  return {
    ...stub,
    rpc_forward: unary("rpc_forward"),
    rpc_backward: unary("rpc_backward"),
    rpc_forward_stream: streaming("rpc_forward_stream"),
    rpc_backward_stream: streaming("rpc_backward_stream"),
  };
}

function withBid(request: ExpertRequest, points: number): ExpertRequest {
  return { ...request, metadata: msgpack.encode(readMetadata(request.metadata).set(BID_KEY, points)) };
}

function chargeOf({ metadata }: ExpertResponse): number {
  return Number(readMetadata(metadata).get(CHARGED_KEY)) || 0;
}
