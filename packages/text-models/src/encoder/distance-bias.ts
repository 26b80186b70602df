import type { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import type { Tensor } from "@pollen-ml/tensor-serialization";

export const DISTANCE_BUCKETS = 32;
const BUCKETS_EACH_WAY = DISTANCE_BUCKETS / 2;
const EXACT_DISTANCES = BUCKETS_EACH_WAY / 2;
const BUCKETS_PER_DOUBLING = 2;

/** `offset` is the key's position minus the query's. */
function bucketOf(offset: number): number {
  const distance = Math.abs(offset);
  const bucket =
    distance < EXACT_DISTANCES
      ? distance
      : EXACT_DISTANCES + Math.floor(BUCKETS_PER_DOUBLING * Math.log2(distance / EXACT_DISTANCES));
  return (offset > 0 ? BUCKETS_EACH_WAY : 0) + Math.min(bucket, BUCKETS_EACH_WAY - 1);
}

/** MPNet's bias of the attention scores, as [heads, queries, keys], from a weight of [buckets, heads]. */
export function distanceBias(
  graph: OnnxGraph,
  positions: string,
  weight: Tensor<"FP32">,
  maxLength: number,
): string {
  const buckets = Array.from({ length: 2 * maxLength }, (_, index) => bucketOf(index - maxLength));
  const byOffset = graph.node("Transpose", [
    graph.node("Gather", [graph.initializer("distance_bias", weight), graph.constant("INT64", buckets)]),
  ]);
  const keys = graph.node("Add", [positions, graph.constant("INT64", maxLength)]);
  const queries = graph.node("Unsqueeze", [positions, graph.constant("INT64", [1])]);
  return graph.node("Gather", [byOffset, graph.node("Sub", [keys, queries])], { axis: 1 });
}
