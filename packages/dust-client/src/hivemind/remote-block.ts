import { invalidArgument, PollenError } from "@pollen-ml/core";
import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type TensorInfo,
  type Tensors,
} from "@pollen-ml/model-runtime";
import type { Peer } from "@pollen-ml/p2p-rpc";
import type { Tensor, TypedArray } from "@pollen-ml/tensor-serialization";
import {
  Compression,
  canCompress,
  deserializeTensorAsync,
  type ExpertRequest,
  type ExpertResponse,
  msgpack,
  serializeTensorAsync,
  splitForStreaming,
  TensorAssembler,
} from "@pollen-ml/tensor-serialization/hivemind";
import { BID_KEY, CHARGED_KEY, readMetadata } from "../dust/bids.js";
import { inOrder, named } from "../positions.js";
import { type ExpertSchema, readExpertSchema } from "./schema.js";
import { ConnectionHandler, type ExpertStub } from "./service.js";

export interface RemoteBlockOptions {
  /** A peer id, or a multiaddr that ends in one. */
  readonly remote: string;
  readonly uid: string;
  /** For each call. A Python server never answers one whose unary reply is too large. Default 3 minutes. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** hivemind's own threshold, which is half of what one of its messages may hold. */
const MAX_UNARY_BYTES = 2 * 2 ** 20;
const NO_METADATA = new Uint8Array(0);

/** An expert on one peer, through hivemind's `ConnectionHandler`. */
export class RemoteBlock extends BaseModel {
  readonly stub: ExpertStub;
  readonly schema: ExpertSchema;
  /** A guess at the outputs' bytes for each row, since a large reply needs the streaming method too. */
  readonly #outputRowBytes: number;

  constructor(stub: ExpertStub, schema: ExpertSchema) {
    super(schema.info);
    this.stub = stub;
    this.schema = schema;
    this.#outputRowBytes = schema.outputs.reduce(
      (bytes, { shape, dtype }) =>
        bytes + shape.reduce((size, dimension) => size * Math.abs(dimension), dtype.endsWith("64") ? 8 : 4),
      0,
    );
  }

  /** Asks the peer for the expert's schema. */
  static async connect(peer: Peer, options: RemoteBlockOptions): Promise<RemoteBlock> {
    const { remote, uid, timeoutMs = 180_000, signal } = options;
    const stub = ConnectionHandler.getStub(peer, remote, { timeoutMs });
    const { serializedInfo } = await stub.rpc_info({ uid }, { signal });
    return new RemoteBlock(stub, readExpertSchema(uid, serializedInfo));
  }

  /** Inputs and outputs by position, as in Python. `infer` takes them by name. */
  async forward(inputs: readonly Tensor[], { signal }: { signal?: AbortSignal } = {}): Promise<Tensor[]> {
    if (inputs.length !== this.info.inputs.length)
      throw invalidArgument(
        `'${this.info.name}' takes ${this.info.inputs.length} inputs, got ${inputs.length}`,
      );
    const { outputs } = await this.infer({ inputs: named(this.info.inputs, inputs), signal });
    return inOrder(this.info.outputs, outputs, "output");
  }

  async backward(request: InferRequest, gradients: Tensors): Promise<InferResponse> {
    const { inputs, outputs } = this.info;
    const tensors = [...inOrder(inputs, request.inputs, "input"), ...inOrder(outputs, gradients, "gradient")];
    return this.#call("rpc_backward", tensors, inputs, request);
  }

  protected execute(request: InferRequest): Promise<InferResponse> {
    const { inputs, outputs } = this.info;
    return this.#call("rpc_forward", inOrder(inputs, request.inputs, "input"), outputs, request);
  }

  async #call(
    method: "rpc_forward" | "rpc_backward",
    tensors: readonly Tensor[],
    expected: readonly TensorInfo[],
    { bid, signal }: InferRequest,
  ): Promise<InferResponse> {
    const descriptors = [...this.schema.inputs, ...this.schema.outputs];
    const messages = await Promise.all(
      tensors.map((tensor, index) => {
        const wanted = descriptors[index].compression;
        const compression = canCompress(tensor.dtype, wanted) ? wanted : Compression.NONE;
        return serializeTensorAsync(tensor, { compression, signal });
      }),
    );
    const metadata = bid === undefined ? NO_METADATA : msgpack.encode({ [BID_KEY]: bid });
    const request = { uid: this.info.name, tensors: messages, metadata };
    const bytes = tensors.reduce((sum, { data }) => sum + (data as TypedArray).byteLength, 0);
    const reply =
      Math.max(bytes, tensors[0].shape[0] * this.#outputRowBytes) > MAX_UNARY_BYTES
        ? await gather(this.stub[`${method}_stream`](inParts(request), { signal }))
        : await this.stub[method](request, { signal });
    if (reply.tensors.length !== expected.length) {
      const counts = `${reply.tensors.length} tensors, not ${expected.length}`;
      throw new PollenError("DATA_LOSS", `'${this.info.name}' answered ${method} with ${counts}`);
    }
    const results = await Promise.all(reply.tensors.map((part) => deserializeTensorAsync(part, { signal })));
    const charged = readMetadata(reply.metadata).get(CHARGED_KEY);
    const parameters = typeof charged === "number" ? { [CHARGED_KEY]: charged } : undefined;
    return { outputs: named(expected, results), parameters };
  }
}

function* inParts({ uid, tensors, metadata }: ExpertRequest): Iterable<ExpertRequest> {
  for (const [index, part] of tensors.flatMap((tensor) => splitForStreaming(tensor)).entries()) {
    yield { uid, tensors: [part], metadata: index === 0 ? metadata : NO_METADATA };
  }
}

async function gather(parts: AsyncIterable<ExpertResponse>): Promise<ExpertResponse> {
  const assembler = new TensorAssembler();
  let metadata: Uint8Array | undefined;
  for await (const part of parts) {
    assembler.add(part.tensors);
    metadata ??= part.metadata;
  }
  return { tensors: assembler.finish(), metadata: metadata ?? NO_METADATA };
}
