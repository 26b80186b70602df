import { randomUUID } from "node:crypto";
import { Template } from "@huggingface/jinja";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import type { Tokenizer } from "@pollen-ml/tokenizers";
import type { Message } from "../contract.js";

/** Turns a conversation into the tokens that the model was tuned on. */
export class ChatTemplate {
  readonly #source: string;
  readonly #variables: object;
  readonly #tokenizer: Tokenizer;
  readonly #controlTokens: readonly string[];
  #template: Template | undefined;

  constructor(source: string, specialTokens: object, tokenizer: Tokenizer) {
    this.#source = source.replaceAll("\r\n", "\n");
    this.#variables = specialTokens;
    this.#tokenizer = tokenizer;
    this.#controlTokens = [...tokenizer.addedTokens.values()].flatMap((token) =>
      token.special ? token.content : [],
    );
  }

  /** A control token that a message spells out stays text: it is cut in two, and the halves are encoded apart. */
  encode(messages: readonly Message[]): number[] {
    const cut = randomUUID();
    const disarm = (text: string) =>
      this.#controlTokens.reduce(
        (rest, token) => rest.replaceAll(token, () => token[0] + cut + token.slice(1)),
        text,
      );
    return this.#render(messages.map(({ role, content }) => ({ role, content: disarm(content) })))
      .split(cut)
      .flatMap((piece) => Array.from(this.#tokenizer.encodeIds(piece, { addSpecialTokens: false })));
  }

  #render(messages: readonly Message[]): string {
    try {
      this.#template ??= new Template(this.#source);
      return this.#template.render({ ...this.#variables, messages, add_generation_prompt: true });
    } catch (cause) {
      throw invalidArgument(`the model's chat template fails on these messages: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
}
