import { Tensor } from "@pollen-ml/tensor-serialization";
import { lengthOf, type Run } from "../encoding/layout.js";
import { type Padding, paddedLength } from "../encoding/padding.js";

/** Of shape `[batch, tokens]`, and named as the inputs of transformer models are. */
export type BatchTensors = {
  readonly input_ids: Tensor<"INT64">;
  readonly attention_mask: Tensor<"INT64">;
  readonly token_type_ids: Tensor<"INT64">;
};

export function longestOf(rows: readonly Run[][]): number {
  return rows.reduce((longest, runs) => Math.max(longest, lengthOf(runs)), 0);
}

/** A row that is longer than a fixed length widens them all, since a tensor has one width. */
export function toTensors(rows: readonly Run[][], padding: Padding): BatchTensors {
  const longest = longestOf(rows);
  const width = paddedLength({ ...padding, length: Math.max(longest, padding.length ?? 0) }, longest);
  const create = (padValue: number) => {
    const data = new BigInt64Array(rows.length * width);
    return new Tensor("INT64", [rows.length, width], padValue === 0 ? data : data.fill(BigInt(padValue)));
  };
  const tensors = {
    input_ids: create(padding.padId),
    attention_mask: create(0),
    token_type_ids: create(padding.padTypeId),
  };
  // Writing only the low half of each element spares a BigInt for every token.
  const [ids, mask, types] = Object.values(tensors).map(({ data }) => new Uint32Array(data.buffer));
  for (const [row, runs] of rows.entries()) {
    let at = 2 * (row * width + (padding.direction === "left" ? width - lengthOf(runs) : 0));
    for (const run of runs) {
      for (let index = run.start; index < run.end; index++, at += 2) {
        ids[at] = run.ids[index];
        mask[at] = 1;
        types[at] = run.typeId;
      }
    }
  }
  return tensors;
}
