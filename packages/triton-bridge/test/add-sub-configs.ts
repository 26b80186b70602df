import { DeviceKind, TritonModelConfig } from "../src/config/index.js";

function addSub(shape, fields) {
  const specs = (...names) => names.map((name) => ({ name, shape, dtype: "FP32" }));
  return new TritonModelConfig({
    inputs: specs("a", "b"),
    outputs: specs("add", "sub"),
    instanceGroup: { [DeviceKind.KIND_CPU]: 1 },
    backendParameters: { "shared-memory-socket": "dummy/path" },
    ...fields,
  });
}

export const ADD_SUB_BATCHING = addSub([-1, 1], { modelName: "AddSub", maxBatchSize: 16 });
export const ADD_SUB_NOT_BATCHING = addSub([1], { modelName: "AddSubNoBatch", batching: false });
