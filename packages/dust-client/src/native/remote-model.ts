import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type ModelInfo,
  type Tensors,
} from "@pollen-ml/model-runtime";
import type { Peer, Stub } from "@pollen-ml/p2p-rpc";
import { PollenInference } from "./service.js";

export interface RemoteModelInit {
  /** A peer id, or a multiaddr that ends in one. */
  readonly remote: string;
  readonly id: string;
  readonly info: ModelInfo;
}

/** One model on one Pollen peer, through the native service. */
export class RemoteModel extends BaseModel {
  /** The requests that other callers had at the model, going by its latest reply. */
  othersLoad = 0;
  readonly #stub: Stub<typeof PollenInference.methods>;
  readonly #id: string;

  constructor(peer: Peer, { remote, id, info }: RemoteModelInit) {
    super(info);
    this.#stub = PollenInference.getStub(peer, remote);
    this.#id = id;
  }

  async backward(request: InferRequest, gradients: Tensors): Promise<InferResponse> {
    const call = { model: this.#id, request, gradients };
    return (await this.#stub.rpc_backward(call, { signal: request.signal })).response;
  }

  protected async execute(request: InferRequest): Promise<InferResponse> {
    const own = this.statistics.inFlight - 1;
    const reply = await this.#stub.rpc_infer({ model: this.#id, request }, { signal: request.signal });
    this.othersLoad = Math.max(0, reply.ahead - own);
    return reply.response;
  }

  protected override async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    if (!this.info.decoupled) return yield await this.execute(request);
    const replies = this.#stub.rpc_stream({ model: this.#id, request }, { signal: request.signal });
    for await (const { response } of replies) yield response;
  }
}
