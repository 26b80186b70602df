import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { validate } from "@pollen-ml/core";
import type { Tokenizer } from "@pollen-ml/tokenizers";
import { z } from "zod";
import { readModelConfig } from "../../description/describe.js";
import { type ModelFiles, readOptionalJson } from "../../files/model-files.js";
import { loadTokenizer } from "../../files/tokenizer.js";
import { ChatTemplate } from "./chat-template.js";

/** What a model's files say about turning text into tokens and back. */
export interface Language {
  readonly tokenizer: Tokenizer;
  /** Absent for a model that has not been tuned for chat. */
  readonly template: ChatTemplate | undefined;
  readonly endTokens: ReadonlySet<number>;
  /** The sampling that its makers advise. */
  readonly defaults: { readonly temperature: number; readonly top_p: number; readonly top_k: number };
}

const TEMPLATE_FILE = "chat_template.jinja";
const SpecialToken = z
  .union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)])
  .nullish();
const SpecialTokens = z.object({
  bos_token: SpecialToken,
  eos_token: SpecialToken,
  pad_token: SpecialToken,
  unk_token: SpecialToken,
});
const TokenizerConfig = SpecialTokens.extend({
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
});
const EndTokens = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });
const GenerationConfig = EndTokens.extend({
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  top_k: z.int().min(0).nullish(),
});

/** Brings what `prepareLanguage` will read, so that it needs no network. Resolves to a digest of it. */
export async function downloadLanguage(files: ModelFiles): Promise<string> {
  const settings = [
    "config.json",
    "added_tokens.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "generation_config.json",
    TEMPLATE_FILE,
  ];
  const vocabulary = files.has("tokenizer.json") ? ["tokenizer.json"] : ["vocab.json", "merges.txt"];
  const hash = createHash("sha256");
  for (const path of [...settings, ...vocabulary].filter((path) => files.has(path))) {
    const local = await files.download(path);
    // A commit's files never change.
    hash.update(path).update(files.commit ?? (await readFile(local)));
  }
  return hash.digest("hex");
}

export async function prepareLanguage(files: ModelFiles): Promise<Language> {
  const tokenizer = await loadTokenizer(files);
  const { chat_template: stated, ...named } =
    (await readOptionalJson(files, "tokenizer_config.json", TokenizerConfig)) ?? {};
  const specialTokens = {
    ...(await readOptionalJson(files, "special_tokens_map.json", SpecialTokens)),
    ...named,
  };
  const generation = await readOptionalJson(files, "generation_config.json", GenerationConfig);
  const model = validate(EndTokens, await readModelConfig(files), `config.json of ${files.reference}`);

  let source = Array.isArray(stated) ? stated.find(({ name }) => name === "default")?.template : stated;
  if (files.has(TEMPLATE_FILE))
    source = new TextDecoder().decode(await readFile(await files.download(TEMPLATE_FILE)));
  const ends = [
    generation?.eos_token_id ?? model.eos_token_id,
    tokenizer.tokenToId(specialTokens.eos_token ?? ""),
  ];
  return {
    tokenizer,
    template: source ? new ChatTemplate(source, specialTokens, tokenizer) : undefined,
    endTokens: new Set(ends.flat().filter((id) => typeof id === "number")),
    defaults: {
      temperature: generation?.temperature ?? 1,
      top_p: generation?.top_p ?? 1,
      top_k: generation?.top_k ?? 0,
    },
  };
}
