export { concatenate, pad, split } from "./batching.js";
export { ARRAY_TYPES, type DataOf, type DType, type FixedDType, isDType, type TypedArray } from "./dtype.js";
export { bfloat16ToFloat32, float16ToFloat32, float32ToBfloat16, float32ToFloat16 } from "./half-floats.js";
export { fromNpy, type NpyDType, npyHeader, toNpy } from "./npy.js";
export { fromRaw, toRaw } from "./raw.js";
export {
  type ByteSource,
  fromSafetensors,
  openSafetensors,
  type Safetensors,
  type SafetensorsEntry,
  type SafetensorsReader,
  toSafetensors,
} from "./safetensors.js";
export { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
export { fromValues, toFloat32, toValues, type Value, type ValueOf } from "./values.js";
