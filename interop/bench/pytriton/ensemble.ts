import { deepStrictEqual } from "node:assert";
import { dirname, join } from "node:path";
import { downloadFile } from "@pollen-ml/hub";
import { EnsembleModel, loadOnnxModel, ModelRegistry, type Tensors } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { loadTokenizerModel } from "@pollen-ml/text-models";
import { repositoryRoot } from "../../support/paths.js";
import { comparisonTable, median } from "../report.js";

const MINILM = "Xenova/all-MiniLM-L6-v2";
const ROUNDS = 11;
/** Under 10% more time for each request. */
const TARGET = Number((1 / 1.1).toFixed(3));

type Call = () => Promise<Tensors>;

async function rate(call: Call, callers: number, durationMs: number): Promise<number> {
  const startedAt = performance.now();
  let count = 0;
  async function caller(): Promise<void> {
    for (; performance.now() - startedAt < durationMs; count++) await call();
  }
  await Promise.all(Array.from({ length: callers }, caller));
  return (1000 * count) / (performance.now() - startedAt);
}

const same = (...names: string[]) => Object.fromEntries(names.map((name) => [name, name]));

export async function benchEnsembles(): Promise<void> {
  const addSub = await loadOnnxModel(join(repositoryRoot, "examples/models/add_sub/1/model.onnx"), {
    name: "add_sub",
  });
  const encoder = await loadOnnxModel(await downloadFile(MINILM, "onnx/model.onnx"), { name: "encoder" });
  const tokenizer = await loadTokenizerModel({
    name: "tokenizer",
    folder: dirname(await downloadFile(MINILM, "tokenizer.json")),
  });
  const registry = new ModelRegistry();
  for (const model of [addSub, encoder, tokenizer]) await registry.add(model);

  const link = (a: string, add: string) => ({ model: "add_sub", inputs: { a, b: "b" }, outputs: { add } });
  const chain = new EnsembleModel(
    {
      ...addSub.info,
      name: "chain",
      outputs: addSub.info.outputs.slice(0, 1),
      steps: [link("a", "first"), link("first", "second"), link("second", "add")],
    },
    registry,
  );
  const tokens = same("input_ids", "attention_mask", "token_type_ids");
  const steps = [
    { model: "tokenizer", inputs: same("text"), outputs: tokens },
    { model: "encoder", inputs: tokens, outputs: same("last_hidden_state") },
  ];
  const embed = new EnsembleModel(
    { ...encoder.info, name: "embed", inputs: tokenizer.info.inputs, steps },
    registry,
  );

  const b = fromValues("FP32", [1, 16], [...Array(16).keys()]);
  const text = fromValues(
    "BYTES",
    [1, 1],
    ["Bees carry pollen from one flower to the next, and so the orchard bears fruit."],
  );
  const cases: [name: string, ensemble: Call, direct: Call][] = [
    [
      "three AddSub steps",
      async () => (await chain.infer({ inputs: { a: b, b } })).outputs,
      async () => {
        let outputs: Tensors = { add: b };
        for (let step = 0; step < 3; step++)
          ({ outputs } = await addSub.infer({ inputs: { a: outputs.add, b }, outputs: ["add"] }));
        return outputs;
      },
    ],
    [
      "tokenizer and MiniLM",
      async () => (await embed.infer({ inputs: { text } })).outputs,
      async () =>
        (await encoder.infer({ inputs: (await tokenizer.infer({ inputs: { text } })).outputs })).outputs,
    ],
  ];

  const print = comparisonTable("An ensemble", "its steps");
  for (const [name, ensemble, direct] of cases) {
    deepStrictEqual(await ensemble(), await direct());
    for (const callers of [1, 32]) {
      // A crowd at MiniLM takes long to fill its batches.
      const durationMs = callers > 1 && name.includes("MiniLM") ? 500 : 120;
      const [ours, peer]: number[][] = [[], []];
      for (let round = 0; round < ROUNDS; round++) {
        ours.push(await rate(ensemble, callers, durationMs));
        peer.push(await rate(direct, callers, durationMs));
      }
      print({
        name: `${name}, ${callers} at once`,
        unit: "requests/s",
        ours: median(ours),
        peer: median(peer),
        target: TARGET,
      });
    }
  }
  await registry.stop();
}
