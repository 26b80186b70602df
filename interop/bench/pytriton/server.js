import { batch, Triton } from "@pollen-ml/triton-bridge";

const specs = (...names) => names.map((name) => ({ name, dtype: "FP32", shape: [-1] }));

function addSub({ a: { data: a }, b: { data: b } }) {
  const [add, sub] = [new Float32Array(a.length), new Float32Array(a.length)];
  for (let i = 0; i < a.length; i++) {
    add[i] = a[i] + b[i];
    sub[i] = a[i] - b[i];
  }
  return { add, sub };
}

const triton = new Triton({ httpPort: 0, grpcPort: 0, metricsPort: 0 }).bind({
  modelName: "add_sub",
  inputs: specs("a", "b"),
  outputs: specs("add", "sub"),
  inferFunc: batch(addSub),
  config: { maxBatchSize: 64 },
});
const { http, grpc } = await triton.run();
console.log(`serving on ${http} and ${grpc}`);
await triton.serve();
