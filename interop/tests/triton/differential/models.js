// Pollen's side of the models that are not ONNX graphs. `models.py` has the same behaviours.
import { setTimeout as sleep } from "node:timers/promises";
import { sample, toValues } from "@pollen-ml/triton-bridge";

const totals = new Map();
let calls = 0;

const BEHAVIOURS = {
  ragged: ({ x }) => ({ y: x.data.reduce((sum, value) => sum + value, 0) }),
  positive({ x }) {
    if (Math.min(...x.data) < 0) throw new Error("a negative value");
    return { y: x };
  },
  versioned: ({ x }, { config }) => ({ y: x.data.map((value) => value * config.modelVersion) }),
  counted: ({ x }) => ({ y: x.data[0] + ++calls }),
  slow: ({ x }) => sleep(x.data[0], { y: x }),
  text({ text_input, count }, { request }) {
    const parameters = Object.entries(request.parameters ?? {}).sort();
    const words = Array(count?.data[0] ?? 1).fill(toValues(text_input)[0]);
    return { text_output: [...words, JSON.stringify(parameters)].join(" ") };
  },
  total({ x, start, end, ready, corrid = 0 }, { request }) {
    const key = request.sequence.id;
    totals.set(key, x.data[0] + (start.data[0] ? 0 : totals.get(key)));
    return { y: totals.get(key), controls: [start, end, ready].map(({ data }) => data[0]), id: corrid };
  },
  async *repeat({ x }) {
    for (const y of x.data) {
      if (y < 0) throw new Error("a negative value");
      yield { y };
    }
  },
};

export default sample((inputs, context) =>
  BEHAVIOURS[context.config.backendParameters.does](inputs, context),
);
