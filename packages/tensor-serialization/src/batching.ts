import { invalidArgument } from "@pollen-ml/core";
import { ARRAY_TYPES, type DataOf, type DType, type FixedDType } from "./dtype.js";
import { elementCount, formatShape, type Shape, Tensor } from "./tensor.js";
import { fromValues, type Value } from "./values.js";

// Every container is handled alike; naming one of them spares a cast at each call.
type Elements = Uint8Array;

const EMPTY = new Uint8Array(0);

function allocate(dtype: DType, count: number): Elements {
  const data: unknown =
    dtype === "BYTES" ? new Array(count).fill(EMPTY) : new ARRAY_TYPES[dtype as FixedDType](count);
  return data as Elements;
}

function copyInto(target: Elements, source: Elements, offset: number): void {
  if (Array.isArray(target)) for (let i = 0; i < source.length; i++) target[offset + i] = source[i];
  else target.set(source, offset);
}

function viewOf(data: Elements, start: number, end: number): Elements {
  return Array.isArray(data) ? data.slice(start, end) : data.subarray(start, end);
}

function withRows(shape: Shape, rows: number): Shape {
  const result = shape.slice();
  result[0] = rows;
  return result;
}

function sameRowShape(a: Shape, b: Shape): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 1; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Joins tensors along axis 0. A single tensor is returned as it is. */
export function concatenate<D extends DType>(tensors: readonly Tensor<D>[]): Tensor<D> {
  const [first] = tensors;
  if (!first) throw invalidArgument("cannot concatenate an empty list of tensors");
  if (first.shape.length === 0) throw invalidArgument("cannot concatenate scalars, which have no axis 0");
  if (tensors.length === 1) return first;

  let rows = 0;
  let count = 0;
  for (const { dtype, shape, data } of tensors) {
    if (dtype !== first.dtype || !sameRowShape(shape, first.shape)) {
      throw invalidArgument(
        `cannot concatenate ${first.dtype} ${formatShape(first.shape)} with ${dtype} ${formatShape(shape)}`,
      );
    }
    rows += shape[0];
    count += data.length;
  }
  const joined = allocate(first.dtype, count);
  let offset = 0;
  for (const { data } of tensors) {
    copyInto(joined, data as Elements, offset);
    offset += data.length;
  }
  return new Tensor(first.dtype, withRows(first.shape, rows), joined as DataOf[D]);
}

/** Cuts a tensor along axis 0. The parts view its memory. */
export function split<D extends DType>(tensor: Tensor<D>, rowCounts: readonly number[]): Tensor<D>[] {
  const { dtype, shape, data } = tensor;
  const total = rowCounts.reduce((sum, rows) => sum + rows, 0);
  if (total !== shape[0]) {
    throw invalidArgument(`cannot split shape ${formatShape(shape)} into parts of ${total} rows in all`);
  }
  const rowLength = total === 0 ? 0 : data.length / total;
  let end = 0;
  return rowCounts.map((rows) => {
    const start = end;
    end += rows * rowLength;
    return new Tensor(dtype, withRows(shape, rows), viewOf(data as Elements, start, end) as DataOf[D]);
  });
}

/** Grows a tensor to `shape` by adding `value` (zero, false or "" by default) at the end of each axis. */
export function pad<D extends DType>(tensor: Tensor<D>, shape: Shape, value?: Value): Tensor<D> {
  const { dtype, shape: from } = tensor;
  if (shape.length !== from.length || shape.some((size, axis) => size < from[axis])) {
    throw invalidArgument(`cannot pad shape ${formatShape(from)} to ${formatShape(shape)}`);
  }
  const lastPadded = shape.findLastIndex((size, axis) => size !== from[axis]);
  if (lastPadded < 0) return tensor;

  const source = tensor.data as Elements;
  const padded = allocate(dtype, elementCount(shape));
  if (value !== undefined) padded.fill((fromValues(dtype, [], [value]).data as Elements)[0]);

  // From the last padded axis inwards, the source stays contiguous.
  const sourceRun = elementCount(from.slice(lastPadded));
  const paddedRun = elementCount(shape.slice(lastPadded));
  for (let run = 0; run * sourceRun < source.length; run++) {
    let offset = 0;
    for (let axis = lastPadded - 1, rest = run, stride = paddedRun; axis >= 0; axis--) {
      offset += (rest % from[axis]) * stride;
      rest = Math.floor(rest / from[axis]);
      stride *= shape[axis];
    }
    copyInto(padded, viewOf(source, run * sourceRun, (run + 1) * sourceRun), offset);
  }
  return new Tensor(dtype, shape, padded as DataOf[D]);
}
