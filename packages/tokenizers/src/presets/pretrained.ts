import { PollenError } from "@pollen-ml/core";
import type { HubOptions } from "@pollen-ml/hub";
import { platform } from "#platform";
import { Fields } from "../config/fields.js";
import type { TokenizerJson } from "../config/types.js";
import { type BertWordPieceOptions, bertWordPiece } from "./bert-word-piece.js";
import { byteLevelBpe } from "./byte-level-bpe.js";
import { charBpe } from "./char-bpe.js";
import { parseJson, readText } from "./source.js";

/** A model's `tokenizer.json`, or what its older files amount to. */
export async function pretrained(
  reference: string,
  options: HubOptions,
): Promise<Uint8Array | TokenizerJson> {
  const files = await platform.openModel(reference, options);
  const definition = await files.read("tokenizer.json");
  if (definition) return definition;

  const configFile = await files.read("tokenizer_config.json");
  const configJson = configFile ? parseJson(await readText(configFile, {}), "tokenizer_config.json") : {};
  const config = new Fields(configJson, "tokenizer_config");
  const lines = await files.read("vocab.txt");
  if (lines) return bertWordPiece({ vocab: lines, ...bertOptions(config) });

  const [vocab, merges] = await Promise.all([files.read("vocab.json"), files.read("merges.txt")]);
  if (!vocab || !merges) {
    throw new PollenError(
      "NOT_FOUND",
      `'${reference}' has no tokenizer.json, vocab.txt, or vocab.json with merges.txt`,
    );
  }
  return bpeFromFiles(vocab, merges, config.boolean("add_prefix_space", false));
}

async function bpeFromFiles(
  vocab: Uint8Array,
  merges: Uint8Array,
  addPrefixSpace: boolean,
): Promise<TokenizerJson> {
  const tokens = await readText(vocab, {});
  const isByteLevel = /Ġ|\\u0120/.test(tokens);
  if (isByteLevel === tokens.includes('</w>"')) {
    throw new PollenError(
      "UNSUPPORTED",
      "vocab.json is neither GPT-2's kind nor OpenAI GPT's; convert it to tokenizer.json",
    );
  }
  if (isByteLevel) return byteLevelBpe({ vocab, merges, addPrefixSpace });
  // As transformers converts OpenAI GPT, which is uncased.
  return charBpe({ vocab, merges, stripAccents: !tokens.includes('"A"') });
}

function bertOptions(config: Fields): BertWordPieceOptions {
  const token = (name: string) => {
    if (!config.has(name)) return undefined;
    return typeof config.json[name] === "string"
      ? config.string(name)
      : config.object(name).string("content");
  };
  const lowercase = config.boolean("do_lower_case", true);
  return {
    lowercase,
    stripAccents: config.boolean("strip_accents", lowercase),
    handleChineseChars: config.boolean("tokenize_chinese_chars", true),
    padToken: token("pad_token"),
    unkToken: token("unk_token"),
    clsToken: token("cls_token"),
    sepToken: token("sep_token"),
    maskToken: token("mask_token"),
  };
}
