// Compiled, not run. Each expected error shows that a type was inferred and not left as `any`.
import { batch, fillOptionals, firstValue, groupByValues, sample, Triton } from "@pollen-ml/triton-bridge";

const inputs = [
  { name: "x", dtype: "FP32", shape: [-1] },
  { name: "k", dtype: "INT64", shape: [1], optional: true },
] as const;
const outputs = [{ name: "y", dtype: "FP32", shape: [-1] }] as const;
const model = { modelName: "m", inputs, outputs };

new Triton()
  .bind({
    modelName: "inline",
    inputs: [{ name: "a", dtype: "INT32", shape: [1] }],
    outputs: [{ name: "b", dtype: "BYTES", shape: [1] }],
    inferFunc: batch(({ a }) => ({ b: Array.from(a.data satisfies Int32Array, String) })),
  })
  .bind({ ...model, inferFunc: (requests) => requests.map((request) => ({ y: request.inputs.x })) })
  .bind({
    ...model,
    inferFunc: [
      sample(async function* ({ x }) {
        yield { y: x };
      }),
    ],
  })
  .bind({
    ...model,
    inferFunc: fillOptionals(
      { k: 1 },
      batch(
        groupByValues(
          ["k"],
          firstValue(["k"], ({ x, k }) => ({ y: x.data.map((value) => value * Number(k satisfies bigint)) })),
        ),
      ),
    ),
  })
  // @ts-expect-error: there is no such input
  .bind({ ...model, inferFunc: batch(({ z }) => ({ y: z })) })
  // @ts-expect-error: an optional input may be absent
  .bind({ ...model, inferFunc: batch(({ k }) => ({ y: k.data.length })) })
  // @ts-expect-error: the output has another dtype
  .bind({ ...model, inferFunc: batch(() => ({ y: new Int32Array(1) })) });
