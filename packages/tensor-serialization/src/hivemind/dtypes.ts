import { PollenError } from "@pollen-ml/core";
import type { DType, FixedDType } from "../dtype.js";

const TORCH_NAMES: Readonly<Record<FixedDType, string>> = {
  BOOL: "bool",
  UINT8: "uint8",
  UINT16: "uint16",
  UINT32: "uint32",
  UINT64: "uint64",
  INT8: "int8",
  INT16: "int16",
  INT32: "int32",
  INT64: "int64",
  FP16: "float16",
  BF16: "bfloat16",
  FP32: "float32",
  FP64: "float64",
};

const DTYPES = new Map(Object.entries(TORCH_NAMES).map(([dtype, name]) => [name, dtype as FixedDType]));

/** Complex tensors are held as pairs of these, as `torch.view_as_real` shows them. */
export const COMPLEX_PARTS: ReadonlyMap<string, FixedDType> = new Map([
  ["complex64", "FP32"],
  ["complex128", "FP64"],
]);

export function toTorchDtype(dtype: DType): string {
  if (dtype === "BYTES") throw new PollenError("UNSUPPORTED", "hivemind tensors cannot hold BYTES");
  return TORCH_NAMES[dtype];
}

/** Takes `float32` or `torch.float32`. */
export function fromTorchDtype(name: string): FixedDType {
  const dtype = DTYPES.get(name.replace(/^torch\./, ""));
  if (!dtype) throw new PollenError("UNSUPPORTED", `unknown torch dtype '${name.slice(0, 40)}'`);
  return dtype;
}
