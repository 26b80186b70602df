export { ARRAY_TYPES, type DataOf, type DType, type FixedDType, isDType, type TypedArray } from "./dtype.js";
export { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
