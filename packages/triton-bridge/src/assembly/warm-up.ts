import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { BatchRunner, SequenceOptions, StreamingRequest, Tensors } from "@pollen-ml/model-runtime";
import { type DType, fromValues, type Shape, type Tensor } from "@pollen-ml/tensor-serialization";
import { dtypeOf, type ModelConfig, type WarmupConfig } from "../config/index.js";
import { withBatchAxis } from "./signature.js";
import { madeUpCount, readStored, tensorFromFile, zeros } from "./stored-data.js";

/** Runs each `model_warmup` sample on every instance, past the queue, so that the statistics stay at zero. */
export async function warmUp(
  runner: BatchRunner,
  config: ModelConfig,
  sequences: SequenceOptions | undefined,
  folder: string | undefined,
): Promise<void> {
  for (const sample of config.model_warmup) {
    try {
      const rows = Math.max(1, sample.batch_size);
      if (rows > Math.max(1, config.max_batch_size))
        throw new Error(`batch_size ${rows} is over max_batch_size`);
      const initial = Object.fromEntries(
        sequences?.states?.map((state) => [state.input, state.initial]) ?? [],
      );
      const request: StreamingRequest = {
        inputs: { ...initial, ...(await sampleInputs(config, sample, folder)) },
        emit: () => undefined,
      };
      for (let round = 0; round < Math.max(1, sample.count); round++) {
        const runs = Array.from({ length: runner.freeSlots }, () =>
          runner.run(Array(rows).fill(request), false),
        );
        // No run may be left going when the model is stopped for a failure.
        await Promise.allSettled(runs);
        for (const outcome of (await Promise.all(runs)).flat()) if (outcome instanceof Error) throw outcome;
      }
    } catch (cause) {
      throw invalidArgument(`warm-up '${sample.name}' failed: ${messageOf(cause)}`, { cause });
    }
  }
}

async function sampleInputs(
  config: ModelConfig,
  sample: WarmupConfig,
  folder: string | undefined,
): Promise<Tensors> {
  const inputs: Record<string, Tensor> = {};
  for (const [name, { data_type, dims, random_data, input_data_file: file }] of Object.entries(
    sample.inputs,
  )) {
    const dtype = dtypeOf(data_type, `input '${name}'`);
    const shape = withBatchAxis(config, dims, 1);
    if (file) inputs[name] = tensorFromFile(file, dtype, shape, await readStored(folder, "warmup", file));
    else inputs[name] = random_data && dtype !== "BYTES" ? random(dtype, shape) : zeros(dtype, shape);
  }
  return inputs;
}

/** Integers are often indices or masks, so they are 0 or 1. */
function random(dtype: DType, shape: Shape): Tensor {
  const draw = () => {
    if (dtype === "BOOL") return Math.random() < 0.5;
    return dtype.includes("INT") ? Math.round(Math.random()) : Math.random();
  };
  return fromValues(dtype, shape, Array.from({ length: madeUpCount(shape) }, draw));
}
