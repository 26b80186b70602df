// Before moving clients over: sends the same random requests to Triton and to Pollen, and compares the answers.
import { elementCount, fromValues, toValues } from "@pollen-ml/tensor-serialization";
import { ModelClient } from "@pollen-ml/triton-bridge";

const REQUESTS = 100;
const FREE_DIMENSION = 8;
const TOLERANCE = 1e-4;

function randomTensor({ dtype, shape: pattern }) {
  const shape = pattern.map((size) => (size < 0 ? FREE_DIMENSION : size));
  const value = () => {
    if (dtype === "BYTES") return `sample ${Math.random()}`;
    if (dtype === "BOOL") return Math.random() < 0.5;
    // 0 and 1 are valid as masks and as indices.
    return dtype.includes("INT") ? Math.round(Math.random()) : Math.random();
  };
  return fromValues(dtype, shape, Array.from({ length: elementCount(shape) }, value));
}

function agree(expected, actual) {
  if (String(expected.shape) !== String(actual?.shape)) return false;
  const values = toValues(actual);
  return toValues(expected).every(
    (value, index) => value === values[index] || Math.abs(Number(value) - Number(values[index])) <= TOLERANCE,
  );
}

const [tritonUrl, pollenUrl, model] = process.argv.slice(2);
if (!model) throw new Error("usage: node compare-with-triton.js TRITON_URL POLLEN_URL MODEL");

const clients = [tritonUrl, pollenUrl].map((url) => new ModelClient(url, model, { initTimeoutMs: 10_000 }));
const { inputs } = await clients[0].modelConfig();
for (let request = 1; request <= REQUESTS; request++) {
  const sample = Object.fromEntries(inputs.map((spec) => [spec.name, randomTensor(spec)]));
  const [expected, actual] = await Promise.all(clients.map((client) => client.inferSample(sample)));
  const differing = Object.keys(expected).filter((name) => !agree(expected[name], actual[name]));
  if (differing.length > 0) throw new Error(`request ${request}: the servers disagree on ${differing}`);
}
console.log(`${model}: ${REQUESTS} answers agree within ${TOLERANCE}`);
await Promise.all(clients.map((client) => client.close()));
