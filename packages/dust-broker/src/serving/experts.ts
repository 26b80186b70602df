import { isExpertUid } from "@pollen-ml/dust-client";
import type { ModelInfo, TensorInfo } from "@pollen-ml/model-runtime";
import { BatchTensorDescriptor, msgpack, Tuple } from "@pollen-ml/tensor-serialization/hivemind";

/** The inputs that a hivemind caller sends. */
export function expertInputs({ inputs }: ModelInfo): TensorInfo[] {
  return inputs.filter(({ optional }) => !optional);
}

/** Why hivemind's protocol cannot carry the model, if it cannot. */
export function expertObstacle(info: ModelInfo): string | undefined {
  const tensors = [...expertInputs(info), ...info.outputs];
  if (info.stateful || info.decoupled) return "it keeps state or streams its replies";
  if (expertInputs(info).length === 0) return "it has no required input";
  if (tensors.some(({ dtype }) => dtype === "BYTES")) return "it takes or gives BYTES";
  return tensors.some(({ shape }) => shape.length === 0) ? "it has a tensor with no batch axis" : undefined;
}

/** hivemind's uids end in a number, so a name that does not gets its version: `simple` becomes `simple.1`. */
export function expertUid({ name, version }: ModelInfo): string {
  return isExpertUid(name) ? name : `${name.replaceAll(".", "_")}.${version}`;
}

/** The reply to `rpc_info`. */
export function expertInfo(info: ModelInfo): Uint8Array {
  const describe = ({ dtype, shape }: TensorInfo) =>
    new BatchTensorDescriptor({ dtype: dtype as Exclude<typeof dtype, "BYTES">, shape: shape.slice(1) });
  const [inputs, outputs] = [expertInputs(info), info.outputs];
  return msgpack.encode({
    forward_schema: new Tuple([new Tuple(inputs.map(describe)), {}]),
    outputs_schema: outputs.length === 1 ? describe(outputs[0]) : new Tuple(outputs.map(describe)),
    keyword_names: new Tuple([]),
    input_names: inputs.map(({ name }) => name),
    output_names: outputs.map(({ name }) => name),
  });
}
