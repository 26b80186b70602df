import type { Definition } from "../config/definition.js";
import { Fields } from "../config/fields.js";
import { readStage } from "../config/stage.js";
import type { Decoder } from "../decoders/decoder.js";
import { DECODERS, joinWithSpaces } from "../decoders/index.js";
import { readModel } from "../models/index.js";
import type { Model } from "../models/model.js";
import { NORMALIZERS } from "../normalizers/index.js";
import type { Normalizer } from "../normalizers/normalizer.js";
import { POST_PROCESSORS } from "../post-processors/index.js";
import type { PostProcessor } from "../post-processors/post-processor.js";
import { PRE_TOKENIZERS } from "../pre-tokenizers/index.js";
import type { PreTokenizer } from "../pre-tokenizers/pre-tokenizer.js";

/** The components of a definition, in the order that text meets them. */
export interface Stages {
  readonly definition: Definition;
  readonly normalizers: readonly Normalizer[];
  readonly preTokenizers: readonly PreTokenizer[];
  readonly model: Model;
  readonly postProcessors: readonly PostProcessor[];
  readonly decoders: readonly Decoder[];
}

export function readStages(definition: Definition): Stages {
  const fields = new Fields(definition.json, "");
  return {
    definition,
    normalizers: readStage(fields, NORMALIZERS),
    preTokenizers: readStage(fields, PRE_TOKENIZERS).flat(),
    model: readModel(definition),
    postProcessors: readStage(fields, POST_PROCESSORS),
    decoders: fields.has(DECODERS.field) ? readStage(fields, DECODERS) : [joinWithSpaces],
  };
}
