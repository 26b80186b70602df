import { type AddedToken, readAddedToken } from "../added-tokens/added-token.js";
import { AddedVocabulary } from "../added-tokens/added-vocabulary.js";
import { type Definition, formatDefinition } from "../config/definition.js";
import { Fields, type Json } from "../config/fields.js";
import { normalizeString } from "../normalizers/normalizer.js";
import { arrange, type Slot } from "../post-processors/post-processor.js";
import { IdsToText } from "./ids-to-text.js";
import { readStages, type Stages } from "./stages.js";
import { TextToTokens } from "./text-to-tokens.js";

/** A tokenizer's stages and added tokens, wired together. It never changes, so an encoding can come back to it. */
export class Pipeline {
  readonly stages: Stages;
  readonly addedTokens: readonly AddedToken[];
  readonly vocabulary: AddedVocabulary;
  readonly toTokens: TextToTokens;
  readonly toText: IdsToText;
  readonly #slots: Slot[][] = [];

  /** The added tokens of `earlier` come first. */
  constructor(stages: Stages, addedTokens: readonly AddedToken[], earlier?: Pipeline) {
    const normalize = (text: string) => normalizeString(stages.normalizers, text);
    this.stages = stages;
    this.addedTokens = earlier?.addedTokens.concat(addedTokens) ?? addedTokens;
    this.vocabulary = new AddedVocabulary(
      stages.model.vocabulary,
      addedTokens,
      normalize,
      earlier?.vocabulary,
    );
    this.toTokens = new TextToTokens(this.vocabulary, stages);
    this.toText = new IdsToText(this.vocabulary, stages.decoders);
  }

  static from(definition: Definition): Pipeline {
    const fields = new Fields(definition.json, "");
    const read = (list: Fields, index: string) => readAddedToken(list.object(index));
    return new Pipeline(
      readStages(definition),
      fields.has("added_tokens") ? fields.list("added_tokens", read) : [],
    );
  }

  get hasPostProcessor(): boolean {
    return this.stages.postProcessors.length > 0;
  }

  slots(isPair: boolean, addSpecialTokens: boolean): readonly Slot[] {
    const kind = (isPair ? 2 : 0) + (addSpecialTokens ? 1 : 0);
    this.#slots[kind] ??= arrange(this.stages.postProcessors, isPair, addSpecialTokens);
    return this.#slots[kind];
  }

  /** The text of a `tokenizer.json`, with these fields replaced. */
  format(fields: Json = {}): string {
    const { definition } = this.stages;
    const json = { version: "1.0", ...definition.json, added_tokens: this.vocabulary.toJSON(), ...fields };
    return formatDefinition({ ...definition, json });
  }
}
