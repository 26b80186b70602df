import { invalidArgument } from "@pollen-ml/core";
import { ARRAY_TYPES, type DataOf, type DType, type FixedDType, isDType } from "./dtype.js";

export type Shape = readonly number[];

export function formatShape(shape: Shape): string {
  return `[${shape.join(",")}]`;
}

/** The number of elements in a shape. Refuses dimensions that are not whole, non-negative numbers. */
export function elementCount(shape: Shape): number {
  let count = 1;
  for (const dimension of shape) {
    if (!Number.isSafeInteger(dimension) || dimension < 0) {
      throw invalidArgument(`shape ${formatShape(shape)} must hold only non-negative integers`);
    }
    count *= dimension;
  }
  return count;
}

/** A dtype, a shape and row-major elements. It views the data that it is given and never copies it. */
export class Tensor<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: Shape;
  readonly data: DataOf[D];

  constructor(dtype: D, shape: Shape, data: DataOf[D]) {
    if (!isDType(dtype)) throw invalidArgument(`unknown dtype '${dtype}'`);
    const container = dtype === "BYTES" ? Array : ARRAY_TYPES[dtype as FixedDType];
    if (!((data as unknown) instanceof container)) {
      throw invalidArgument(`${dtype} data must be held in a ${container.name}`);
    }
    const expected = elementCount(shape);
    if (data.length !== expected) {
      throw invalidArgument(`shape ${formatShape(shape)} needs ${expected} elements, got ${data.length}`);
    }
    this.dtype = dtype;
    this.shape = shape;
    this.data = data;
  }

  /** The same elements under another shape. */
  reshape(shape: Shape): Tensor<D> {
    return new Tensor(this.dtype, shape, this.data);
  }
}
