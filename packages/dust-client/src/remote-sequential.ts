import { invalidArgument } from "@pollen-ml/core";
import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type Model,
  type ModelInfo,
  type TensorInfo,
  type Tensors,
} from "@pollen-ml/model-runtime";
import { CHARGED_KEY, chargedIn, withCharge } from "./dust/bids.js";
import { inOrder, named } from "./positions.js";
import { noBackward } from "./routing/replicated-model.js";

/**
 * Blocks in a row: the outputs of each are the next one's inputs, by position. Where the blocks come from a
 * `SwarmClient`, a lost peer costs only its own block's step, which another replica repeats.
 */
export class RemoteSequential extends BaseModel {
  readonly blocks: readonly Model[];

  constructor(blocks: readonly Model[], name = blocks.map(({ info }) => info.name).join(" ")) {
    super(chainInfo(blocks, name));
    this.blocks = blocks;
  }

  /** Runs forward again to find each block's inputs, as hivemind's servers do, and then backward. */
  async backward(request: InferRequest, gradients: Tensors): Promise<InferResponse> {
    const { blocks } = this;
    const calls = new Calls(request, 2 * blocks.length - 1);
    const inputs = [request.inputs];
    for (const [index, block] of blocks.slice(0, -1).entries()) {
      const outputs = await calls.make(inputs[index], (step) => block.infer(step));
      inputs.push(rename(outputs, block.info.outputs, blocks[index + 1].info.inputs));
    }
    let flowing = gradients;
    for (let index = blocks.length - 1; index >= 0; index--) {
      const block = blocks[index];
      flowing = await calls.make(inputs[index], (step) => {
        if (!block.backward) throw noBackward(block.info);
        return block.backward(step, flowing);
      });
      if (index > 0) flowing = rename(flowing, block.info.inputs, blocks[index - 1].info.outputs);
    }
    return calls.respond(flowing);
  }

  protected async execute(request: InferRequest): Promise<InferResponse> {
    const calls = new Calls(request, this.blocks.length);
    let tensors = request.inputs;
    for (const [index, block] of this.blocks.entries()) {
      if (index > 0) tensors = rename(tensors, this.blocks[index - 1].info.outputs, block.info.inputs);
      tensors = await calls.make(tensors, (step) => block.infer(step));
    }
    return calls.respond(tensors);
  }
}

/** The calls that one request makes. They share its bid evenly, and their charges add up. */
class Calls {
  readonly #step: InferRequest;
  #parameters: InferResponse["parameters"];
  #charged: number | undefined;

  constructor(request: InferRequest, count: number) {
    this.#step = { ...request, outputs: undefined, placed: false, bid: request.bid && request.bid / count };
  }

  async make(inputs: Tensors, call: (step: InferRequest) => Promise<InferResponse>): Promise<Tensors> {
    const response = await call({ ...this.#step, inputs });
    this.#parameters = response.parameters;
    if (response.parameters?.[CHARGED_KEY] !== undefined)
      this.#charged = (this.#charged ?? 0) + chargedIn(response);
    return response.outputs;
  }

  respond(outputs: Tensors): InferResponse {
    const response = { outputs, parameters: this.#parameters };
    return this.#charged === undefined ? response : withCharge(response, this.#charged);
  }
}

function rename(tensors: Tensors, from: readonly TensorInfo[], to: readonly TensorInfo[]): Tensors {
  return named(to, inOrder(from, tensors, "tensor"));
}

function chainInfo(blocks: readonly Model[], name: string): ModelInfo {
  if (blocks.length === 0) throw invalidArgument("a chain needs at least one block");
  const infos = blocks.map(({ info }) => info);
  const types = (tensors: readonly TensorInfo[]) => `[${tensors.map(({ dtype }) => dtype)}]`;
  for (const [index, info] of infos.entries()) {
    if (info.decoupled)
      throw invalidArgument(`'${info.name}' streams its replies, so it cannot be in a chain`);
    const next = infos[index + 1];
    if (next && types(info.outputs) !== types(next.inputs)) {
      throw invalidArgument(
        `'${info.name}' gives ${types(info.outputs)}, but '${next.name}' takes ${types(next.inputs)}`,
      );
    }
  }
  return {
    name,
    version: "1",
    platform: "pollen_chain",
    inputs: infos[0].inputs,
    outputs: infos[infos.length - 1].outputs,
    maxBatchSize: Math.min(...infos.map(({ maxBatchSize }) => maxBatchSize)),
    stateful: infos.some(({ stateful }) => stateful),
  };
}
