import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { ImplicitState, SequenceOptions, SequenceStep, TensorInfo } from "@pollen-ml/model-runtime";
import { formatShape, fromValues, type Shape, type Tensor } from "@pollen-ml/tensor-serialization";
import {
  type ControlConfig,
  dtypeOf,
  type ModelConfig,
  type SequenceBatchingConfig,
  type StateConfig,
} from "../config/index.js";
import { withBatchAxis } from "./signature.js";
import { readStored, tensorFromFile, zeros } from "./stored-data.js";

/** `runnerInputs` are those of the model file, where there is one. */
export async function sequenceOptions(
  config: ModelConfig,
  batching: SequenceBatchingConfig,
  runnerInputs: readonly TensorInfo[],
  folder: string | undefined,
): Promise<SequenceOptions> {
  const controls = batching.control_input.map(({ name, control }) => {
    if (control.length !== 1) throw invalidArgument(`control_input '${name}' must have one control`);
    const isVector = runnerInputs.find((input) => input.name === name)?.shape.length === 1;
    return [name, controlValue(name, control[0], isVector ? [1] : withBatchAxis(config, [1], 1))] as const;
  });
  return {
    maxIdleMicros: batching.max_sequence_idle_microseconds,
    controls: (step) => Object.fromEntries(controls.map(([name, tensorFor]) => [name, tensorFor(step)])),
    states: await Promise.all(batching.state.map((state) => implicitState(config, state, folder))),
  };
}

function controlValue(name: string, control: ControlConfig, shape: Shape): (step: SequenceStep) => Tensor {
  if (control.kind === "CONTROL_SEQUENCE_CORRID") {
    const dtype = dtypeOf(control.data_type, `control_input '${name}'`);
    return ({ id }) => {
      try {
        return fromValues(dtype, shape, [id]);
      } catch (error) {
        throw invalidArgument(`sequence_id must be of type ${dtype} for this model: ${messageOf(error)}`);
      }
    };
  }
  const pairs = [
    ["INT32", control.int32_false_true],
    ["FP32", control.fp32_false_true],
    ["BOOL", control.bool_false_true],
  ] as const;
  const given = pairs.filter(([, values]) => values.length > 0);
  if (given.length !== 1 || given[0][1].length !== 2) {
    throw invalidArgument(
      `control_input '${name}' needs two values in one of int32_false_true, fp32_false_true and bool_false_true`,
    );
  }
  const [[dtype, values]] = given;
  // A batch has no empty slots, so every row is ready.
  const flag = ({ CONTROL_SEQUENCE_START: "start", CONTROL_SEQUENCE_END: "end" } as const)[
    control.kind as string
  ];
  return (step) => fromValues(dtype, shape, [values[!flag || step[flag] ? 1 : 0]]);
}

async function implicitState(
  config: ModelConfig,
  state: StateConfig,
  folder: string | undefined,
): Promise<ImplicitState> {
  const { input_name: input, output_name: output, dims, initial_state } = state;
  const dtype = dtypeOf(state.data_type, `state '${input}'`);
  if (!input || !output) throw invalidArgument("a state needs an input_name and an output_name");
  const [initial] = initial_state;
  const sizes = initial?.dims ?? dims.map(Math.abs);
  const fits =
    sizes.length === dims.length && sizes.every((size, axis) => size >= 0 && [size, -1].includes(dims[axis]));
  if (initial && (!fits || initial.data_type !== state.data_type || initial_state.length > 1)) {
    throw invalidArgument(
      `state '${input}' takes one initial_state, of ${dtype} and fixed dims within ${formatShape(dims)}`,
    );
  }
  const shape = withBatchAxis(config, sizes, 1);
  const file = initial?.data_file;
  if (!file) return { input, output, initial: zeros(dtype, shape) };
  return {
    input,
    output,
    initial: tensorFromFile(file, dtype, shape, await readStored(folder, "initial_state", file)),
  };
}
