import { Tensor } from "@pollen-ml/tensor-serialization";
import { type Padding, paddedLength } from "../encoding/padding.js";
import { longestOf, type Rows } from "./rows.js";

/** Of shape `[batch, tokens]`, and named as the inputs of transformer models are. */
export type BatchTensors = {
  readonly input_ids: Tensor<"INT64">;
  readonly attention_mask: Tensor<"INT64">;
  readonly token_type_ids: Tensor<"INT64">;
};

/** A row that is longer than a fixed length widens them all, since a tensor has one width. */
export function toTensors(batch: readonly Rows[], padding: Padding): BatchTensors {
  const height = batch.reduce((sum, { lengths }) => sum + lengths.length, 0);
  const longest = longestOf(batch);
  const width = paddedLength({ ...padding, length: Math.max(longest, padding.length ?? 0) }, longest);
  const create = (padValue: number) => {
    const data = new BigInt64Array(height * width);
    return new Tensor("INT64", [height, width], padValue === 0 ? data : data.fill(BigInt(padValue)));
  };
  const tensors = {
    input_ids: create(padding.padId),
    attention_mask: create(0),
    token_type_ids: create(padding.padTypeId),
  };
  // Writing only the low half of each element spares a BigInt for every token.
  const [ids, mask, types] = Object.values(tensors).map(({ data }) => new Uint32Array(data.buffer));
  let rowStart = 0;
  for (const rows of batch) {
    for (let row = 0; row < rows.lengths.length; row++, rowStart += width) {
      let at = 2 * (rowStart + (padding.direction === "left" ? width - rows.lengths[row] : 0));
      for (const run of rows.runsOf(row)) {
        for (let index = run.start; index < run.end; index++, at += 2) {
          ids[at] = run.ids[index];
          mask[at] = 1;
          types[at] = run.typeId;
        }
      }
    }
  }
  return tensors;
}
