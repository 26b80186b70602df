import { PollenError } from "@pollen-ml/core";
import type { ModelInfo, TensorInfo } from "@pollen-ml/model-runtime";
import { BatchTensorDescriptor, msgpack, Tuple } from "@pollen-ml/tensor-serialization/hivemind";

/** An expert does not say how many rows it takes. */
const ANY_BATCH_SIZE = 2 ** 31 - 1;

export interface ExpertSchema {
  readonly info: ModelInfo;
  /** In the order of `info.inputs` and `info.outputs`, which is the order on the wire. */
  readonly inputs: readonly BatchTensorDescriptor[];
  readonly outputs: readonly BatchTensorDescriptor[];
}

interface Leaf {
  readonly descriptor: BatchTensorDescriptor;
  /** Its key, where it is a value of a map. */
  readonly key?: string;
}

/** hivemind's `nested_flatten`: depth first, with the keys of a map sorted. */
function flatten(value: unknown, key?: string): Leaf[] {
  if (value instanceof BatchTensorDescriptor) return [{ descriptor: value, key }];
  const items = value instanceof Tuple ? value.items : value;
  if (Array.isArray(items)) return items.flatMap((item) => flatten(item));
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    throw new PollenError("UNSUPPORTED", "the expert's schema holds something other than batch tensors");
  const fields = value as Record<string, unknown>;
  return Object.keys(fields)
    .sort()
    .flatMap((name) => flatten(fields[name], name));
}

function describe(leaves: readonly Leaf[], prefix: string, given: unknown): TensorInfo[] {
  const numbered = leaves.map((_, index) => `${prefix}_${index}`);
  const wanted = leaves.map(({ key }, index) =>
    String((Array.isArray(given) ? given[index] : key) ?? numbered[index]),
  );
  const names = new Set(wanted).size === leaves.length ? wanted : numbered;
  return leaves.map(({ descriptor: { dtype, shape } }, index) => ({
    name: names[index],
    dtype,
    shape: [-1, ...shape],
  }));
}

/** Reads the reply of `rpc_info`. Tensors are named by their keywords, or `input_0`, `output_0` and so on. */
export function readExpertSchema(uid: string, serializedInfo: Uint8Array): ExpertSchema {
  const fields = (msgpack.decode(serializedInfo) ?? {}) as Record<string, unknown>;
  const [inputs, outputs] = [flatten(fields.forward_schema), flatten(fields.outputs_schema)];
  return {
    info: {
      name: uid,
      version: "1",
      platform: "hivemind",
      maxBatchSize: ANY_BATCH_SIZE,
      // A Pollen broker adds the names, and Python ignores them.
      inputs: describe(inputs, "input", fields.input_names),
      outputs: describe(outputs, "output", fields.output_names),
    },
    inputs: inputs.map(({ descriptor }) => descriptor),
    outputs: outputs.map(({ descriptor }) => descriptor),
  };
}
