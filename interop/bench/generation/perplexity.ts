import type { Model } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { LanguageModel } from "@pollen-ml/text-models/generation";
import { SMOLLM } from "../../tests/generation/support.js";
import { table } from "../swarm/support.js";
import { PRECISIONS, passage, startPeer } from "./contenders.js";

const TEXTS = Array.from({ length: 16 }, (_, index) => passage(index, 257));
const STEP = 64;

async function meanLoss(span: Model, tokens: readonly number[]): Promise<number> {
  let loss = 0;
  for (let position = 0; position < tokens.length - 1; position += STEP) {
    const { outputs } = await span.infer({
      inputs: { input_ids: fromValues("INT32", [STEP], tokens.slice(position, position + STEP)) },
      parameters: { position, predictions: STEP, logits: true, top_logprobs: 0 },
      sequence: { id: "perplexity", start: position === 0, end: false },
    });
    const [logits, chosen, logprobs] = [outputs.logits, outputs.tokens, outputs.logprobs].map(
      ({ data }) => data as Float32Array,
    );
    for (let row = 0; row < STEP; row++) {
      const logit = (token: number) => logits[row * outputs.logits.shape[1] + token];
      loss -= logprobs[row] + logit(tokens[position + row + 1]) - logit(chosen[row]);
    }
  }
  return loss / (tokens.length - 1);
}

export async function perplexity(): Promise<void> {
  const row = table("Perplexity on 16 passages of 256 tokens", "precision", "Pollen", "llama.cpp");
  for (const precision of PRECISIONS) {
    const span = await (await LanguageModel.open(SMOLLM, { precision })).loadSpan();
    let loss = 0;
    for (const tokens of TEXTS) loss += (await meanLoss(span, tokens)) / TEXTS.length;
    await span.stop();
    const peerLoss = await (await startPeer(precision)).call<number>("loss", { texts: TEXTS });
    row(precision, Math.exp(loss).toFixed(2), Math.exp(peerLoss).toFixed(2));
  }
}
