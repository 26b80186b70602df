import { existsSync } from "node:fs";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { Tokenizer, type TrainProgress } from "@pollen-ml/tokenizers";
import { progressBar } from "../cli/progress.js";
import type { TrainOptions } from "../commands/tokenizer.js";
import { openSources } from "./input.js";
import { openTokenizer } from "./open.js";

const UNTRAINED: Record<TrainOptions["kind"], (lowercase: boolean) => Promise<Tokenizer> | Tokenizer> = {
  "byte-bpe": () => Tokenizer.byteLevelBpe(),
  "char-bpe": (lowercase) => Tokenizer.charBpe({ lowercase }),
  "sentencepiece-bpe": () => Tokenizer.sentencePieceBpe(),
  wordpiece: (lowercase) => Tokenizer.bertWordPiece({ lowercase }),
  unigram: () => Tokenizer.sentencePieceUnigram(),
  wordlevel: () =>
    Tokenizer.fromJSON({
      pre_tokenizer: { type: "Whitespace" },
      model: { type: "WordLevel", unk_token: "<unk>", vocab: {} },
    }),
};

async function* corpusOf(files: string[], options: TrainOptions): AsyncGenerator<string[]> {
  let hasText = false;
  for (const { batches } of openSources(files, options)) {
    for await (const lines of batches) {
      hasText ||= lines.some((line) => line.trim() !== "");
      yield lines.map((line) => line.replace(/\r\n?$/, "\n"));
    }
  }
  if (!hasText) throw invalidArgument("there is no text to train on");
}

export async function runTrain(files: string[], options: TrainOptions): Promise<void> {
  const { output, like, vocabSize, minFrequency, specialToken: specialTokens } = options;
  if (!options.force && existsSync(output))
    throw new PollenError("ALREADY_EXISTS", `${output} exists; pass --force, or another --output`);
  const untrained = await (like ? openTokenizer(like) : UNTRAINED[options.kind](!options.cased));
  const bar = progressBar("learning");
  const onProgress = ({ done, total }: TrainProgress) => total !== undefined && bar.update(done, total);
  const trained = await untrained
    .train(corpusOf(files, options), { vocabSize, minFrequency, specialTokens, onProgress })
    .finally(bar.stop);
  await trained.save(output);
  const summary = { output, vocabSize: trained.vocabSize };
  console.log(options.json ? JSON.stringify(summary) : `wrote ${summary.vocabSize} tokens to ${output}`);
}
