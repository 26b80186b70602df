export { concatenate, pad, split } from "./batching.js";
export { ARRAY_TYPES, type DataOf, type DType, type FixedDType, isDType, type TypedArray } from "./dtype.js";
export { bfloat16ToFloat32, float16ToFloat32, float32ToBfloat16, float32ToFloat16 } from "./half-floats.js";
export { fromRaw, toRaw } from "./raw.js";
export { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
export { fromValues, toFloat32, toValues, type Value, type ValueOf } from "./values.js";
