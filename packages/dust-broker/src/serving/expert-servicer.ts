import { checkLimit, invalidArgument, PollenError } from "@pollen-ml/core";
import {
  BID_KEY,
  CHARGED_KEY,
  type ConnectionHandler,
  inOrder,
  named,
  parseBid,
  readMetadata,
} from "@pollen-ml/dust-client";
import type { CallContext, Handlers } from "@pollen-ml/p2p-rpc";
import {
  deserializeTensorAsync,
  type ExpertRequest,
  type ExpertResponse,
  msgpack,
  serializeTensor,
  splitForStreaming,
  TensorAssembler,
} from "@pollen-ml/tensor-serialization/hivemind";
import type { Desk } from "./desk.js";
import { expertInfo, expertInputs, expertObstacle, expertUid } from "./experts.js";
import type { Shelf } from "./native-servicer.js";
import type { ServedModel } from "./served-model.js";

type Direction = "forward" | "backward";

/** Python pays for each message, and takes up to 4 MiB in one. */
const REPLY_PART_BYTES = 2 ** 20;
const NO_METADATA = new Uint8Array(0);

/** The door for hivemind's `RemoteExpert`. `maxRequestBytes` bounds the parts of a streamed request. */
export function expertServicer(
  shelf: Shelf,
  desk: Desk,
  maxRequestBytes: number,
): Handlers<typeof ConnectionHandler.methods> {
  function find(uid: string): ServedModel {
    let newest: ServedModel | undefined;
    for (const served of shelf.offered.values()) {
      const { info } = served.model;
      if (info.name !== uid && expertUid(info) !== uid) continue;
      if (!newest || Number(info.version) > Number(newest.model.info.version)) newest = served;
    }
    if (!newest) throw new PollenError("NOT_FOUND", `the peer serves no expert '${uid}'`);
    const obstacle = expertObstacle(newest.model.info);
    if (obstacle) throw new PollenError("UNSUPPORTED", `'${uid}' is not a hivemind expert: ${obstacle}`);
    return newest;
  }

  async function answer(
    direction: Direction,
    request: ExpertRequest,
    context: CallContext,
  ): Promise<ExpertResponse> {
    const bid = readBid(request.metadata);
    const { id } = find(request.uid);
    const tensors = await Promise.all(request.tensors.map((message) => deserializeTensorAsync(message)));
    const replacement = shelf.replacement(id);
    if (replacement) await replacement;
    // The model may have been reloaded meanwhile.
    const served = find(request.uid);
    const { info } = served.model;
    const inputs = expertInputs(info);
    const count = inputs.length + (direction === "backward" ? info.outputs.length : 0);
    if (request.tensors.length !== count)
      throw invalidArgument(
        `${direction} of '${request.uid}' takes ${count} tensors, got ${request.tensors.length}`,
      );

    const asked = { inputs: named(inputs, tensors.slice(0, inputs.length)), bid };
    const gradients =
      direction === "backward" ? named(info.outputs, tensors.slice(inputs.length)) : undefined;
    const { outputs, parameters } = await desk.run(served, asked, context, gradients);
    return {
      tensors: inOrder(gradients ? inputs : info.outputs, outputs, "result").map((tensor) =>
        serializeTensor(tensor),
      ),
      metadata:
        bid === undefined ? NO_METADATA : msgpack.encode({ [CHARGED_KEY]: parameters?.[CHARGED_KEY] }),
    };
  }

  async function* answerInParts(
    direction: Direction,
    parts: AsyncIterable<ExpertRequest>,
    context: CallContext,
  ) {
    const assembler = new TensorAssembler({ maxBytes: maxRequestBytes });
    let first: ExpertRequest | undefined;
    let count = 0;
    for await (const part of parts) {
      if (!first) find(part.uid);
      first ??= part;
      if (part.uid && part.uid !== first.uid)
        throw invalidArgument("the parts of a request name different experts");
      checkLimit("a streamed request", ++count, { name: "MAX_PARTS", max: 2 ** 20, unit: "parts" });
      assembler.add(part.tensors);
    }
    if (!first) throw invalidArgument("the request has no parts");
    const reply = await answer(direction, { ...first, tensors: assembler.finish() }, context);
    const pieces = reply.tensors.flatMap((tensor) => splitForStreaming(tensor, REPLY_PART_BYTES));
    for (const [index, piece] of pieces.entries()) {
      yield { tensors: [piece], metadata: index === 0 ? reply.metadata : NO_METADATA };
    }
  }

  return {
    rpc_info: ({ uid }) => ({ serializedInfo: expertInfo(find(uid).model.info) }),
    rpc_forward: (request, context) => answer("forward", request, context),
    rpc_backward: (request, context) => answer("backward", request, context),
    rpc_forward_stream: (parts, context) => answerInParts("forward", parts, context),
    rpc_backward_stream: (parts, context) => answerInParts("backward", parts, context),
  };
}

/** Petals calls it `points`. */
function readBid(metadata: Uint8Array): number | undefined {
  const fields = readMetadata(metadata);
  const key = [BID_KEY, "points"].find((name) => fields.has(name));
  return key === undefined ? undefined : parseBid(fields.get(key));
}
