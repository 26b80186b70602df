import type { TokenizerJson } from "@pollen-ml/tokenizers";
import { agreeing, digest, openPair, type Pair } from "../../tokenizers/pairs.js";
import { type TextKind, unusualText } from "../../tokenizers/unusual-texts.js";
import { sweepTable } from "../sweep.js";

const TEXTS_BY_FAMILY: Record<string, TextKind[]> = {
  cl100k: ["Russian", "emoji", "JSON", "base64", "DNA", "one word", "runs of spaces"],
  llama2: ["Arabic", "DNA", "runs of spaces"],
  bert: ["Hindi", "base64"],
  xlmr: ["Hindi", "emoji", "one word"],
};

const splitting = (Regex: string) => (json: TokenizerJson) => ({
  pre_tokenizer: {
    type: "Sequence",
    pretokenizers: [
      { type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false },
      { ...json.pre_tokenizer, use_regex: false },
    ],
  },
});

/** Changes to GPT-2 that take it off the fast paths. */
const CHANGES: [name: string, TextKind, (json: TokenizerJson) => object][] = [
  ["NFC", "decomposed Vietnamese", () => ({ normalizer: { type: "NFC" } })],
  ["NFKD", "Russian", () => ({ normalizer: { type: "NFKD" } })],
  ["a pattern that backtracks", "Russian", splitting(String.raw`\b\w+\b|(?<=\s)\S`)],
];

/** The ids of one text, in scripts and shapes that the tokenizers were not tuned on. */
export async function run(): Promise<void> {
  const sweep = sweepTable("Tokenizers: kinds of text");
  const timeIds = async (name: string, kinds: TextKind[], { ours, peer }: Pair) => {
    for (const kind of kinds) {
      await sweep({
        feature: `${name}, ${kind}`,
        via: "library",
        unit: "kB",
        sizes: [0.3, 30],
        pid: process.pid,
        ...agreeing(
          (size) => unusualText(kind, size),
          (text) => digest(ours.encodeIds(text)),
          async (text) => digest((await peer.encode(text)).getIds()),
        ),
      });
    }
  };
  for (const [family, kinds] of Object.entries(TEXTS_BY_FAMILY))
    await timeIds(family, kinds, await openPair(family));
  for (const [name, kind, change] of CHANGES)
    await timeIds(`gpt2 with ${name}`, [kind], await openPair("gpt2", change));
}
