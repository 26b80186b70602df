import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { Tokenizer as PeerTokenizer } from "tokenizers";
import { BLANK, type ModelName } from "../../../tests/tokenizers/untrained.js";
import { PEER } from "../../tokenizers/pairs.js";
import { type TextKind, unusualText } from "../../tokenizers/unusual-texts.js";
import { type Prepare, sweepTable } from "../sweep.js";

const CASES: [ModelName, TextKind, kilobytes: number][] = [
  ["BPE", "Russian", 100],
  ["BPE", "DNA", 20],
  ["BPE", "one word", 5],
  ["WordPiece", "Hindi", 100],
  ["WordLevel", "JSON", 100],
  ["Unigram", "Arabic", 50],
];

/** Each trainer with its default options. What it learns must know the start of the text. */
export async function run(): Promise<void> {
  const sweep = sweepTable("Tokenizers: training");
  const folder = mkdtempSync(join(tmpdir(), "pollen-wide-"));
  const file = join(folder, "corpus.txt");
  try {
    for (const [model, kind, usual] of CASES) {
      const { json } = BLANK[model];
      const training =
        (train: (text: string) => unknown): Prepare =>
        (size) => {
          const text = unusualText(kind, size);
          writeFileSync(file, text);
          return () => train(text);
        };
      await sweep({
        feature: `train ${model}, ${kind}`,
        via: "library",
        unit: "kB",
        sizes: [1, usual],
        pid: process.pid,
        prepare: training(async (text) => {
          const trained = await Tokenizer.fromJSON(json).trainFromFiles([file]);
          assert.ok(trained.encodeIds(text.slice(0, 6)).some((id) => id !== trained.tokenToId("<unk>")));
        }),
        beside: {
          name: PEER,
          // The binding cannot turn its progress bars off, which leaves blank lines between the rows.
          prepare: training(() => PeerTokenizer.fromString(JSON.stringify(json)).train([file])),
        },
      });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
