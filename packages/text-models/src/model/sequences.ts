import { checkLimit, invalidArgument, type Limit, PollenError } from "@pollen-ml/core";
import type { InferRequest, Tensors } from "@pollen-ml/model-runtime";
import { fromRaw } from "@pollen-ml/tensor-serialization";
import type { Tokenizer } from "@pollen-ml/tokenizers";
import type { TextModelDescription } from "../description/describe.js";
import { pacedList } from "../pacing.js";
import type { TextParameters } from "./parameters.js";
import { type Sequence, Template } from "./template.js";

export interface TokenDescription {
  readonly id: number;
  readonly text: string;
  readonly special: boolean;
  readonly start: number | null;
  readonly stop: number | null;
}

/** A text with no place to break it is tokenized whole, on the event loop. */
const MAX_TEXT_BYTES: Limit = { name: "MAX_TEXT_BYTES", max: 2 ** 24, unit: "bytes" };
const TYPICAL_BYTES_PER_TOKEN = 4;
/** Where a text is broken off, its last few tokens may differ from those of the whole text. */
const UNSETTLED_TOKENS = 32;
const WORD_END = /[ \t\r\n。、，]/g;
const ID_BYTES = 4;
const BARE = { addSpecialTokens: false };
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Turns a request's texts into the token sequences that the model reads. */
export class SequenceEncoder {
  readonly tokenizer: Tokenizer;
  readonly #description: TextModelDescription;
  readonly #single: Template;
  readonly #pair: Template;

  constructor(tokenizer: Tokenizer, description: TextModelDescription) {
    this.tokenizer = tokenizer;
    this.#description = description;
    this.#single = new Template(tokenizer, 1);
    this.#pair = new Template(tokenizer, 2);
  }

  /** Token ids are taken as they are, so the model's default prompt does not apply to them. */
  choosePrompt({ prompt, prompt_name }: Partial<TextParameters>, inputs: Tensors = {}): string {
    const { prompts, defaultPromptName } = this.#description;
    if (inputs.token_ids && (prompt || prompt_name))
      throw invalidArgument("a prompt cannot be put before token ids");
    const name = prompt_name ?? defaultPromptName;
    if (inputs.token_ids || prompt !== undefined || name === undefined) return prompt ?? "";
    const named = prompts.get(name);
    if (named === undefined)
      throw invalidArgument(`the model has no prompt '${name}'; it has [${[...prompts.keys()]}]`);
    return named;
  }

  promptLength(prompt: string): number {
    return prompt
      ? this.#single.opening.length + this.#tokenize(prompt, this.#description.maxLength).length
      : 0;
  }

  /** Close enough for pricing and routing, and without tokenizing. */
  estimateTokens(inputs: Tensors): number {
    let tokens = 0;
    for (const { data } of Object.values(inputs)) {
      for (const element of Array.isArray(data) ? data : []) {
        tokens += Math.min(
          this.#description.maxLength,
          this.#single.specialCount + Math.ceil(element.length / TYPICAL_BYTES_PER_TOKEN),
        );
      }
    }
    return Math.max(1, tokens);
  }

  async encode(
    { inputs, signal }: InferRequest,
    prompt: string,
    parameters: TextParameters,
  ): Promise<Sequence[]> {
    const [texts, pairs, tokenIds] = [inputs.text, inputs.text_pair, inputs.token_ids].map(
      (tensor) => tensor?.data as Uint8Array[] | undefined,
    );
    const elements = texts ?? tokenIds;
    if (!elements || (texts && tokenIds))
      throw invalidArgument("give either the input 'text' or the input 'token_ids'");
    const { maxLength } = this.#description;
    const direction = parameters.truncation_direction;
    const enough = direction === "right" ? maxLength : Infinity;

    let first: Uint32Array;
    const encodeRow = (row: number): Sequence => {
      if (tokenIds) return this.#single.fill([this.#readIds(tokenIds[row], row)], maxLength, direction);
      // A reranker's query comes once for every passage. A pair's exact lengths decide which text gives way.
      if (row === 0 || Buffer.compare(elements[row], elements[row - 1]) !== 0) {
        first = this.#tokenize(prompt + decodeText(elements[row], row), pairs ? Infinity : enough);
      }
      if (!pairs) return this.#single.fill([first], maxLength, direction);
      return this.#pair.fill(
        [first, this.#tokenize(decodeText(pairs[row], row), Math.max(enough, first.length))],
        maxLength,
        direction,
      );
    };
    return pacedList(
      elements.length,
      (row) => {
        const sequence = encodeRow(row);
        if (sequence.ids.length === 0)
          throw invalidArgument(`input ${row} has no tokens, and this model adds none of its own`);
        if (sequence.truncated && !parameters.truncate) {
          throw new PollenError(
            "LIMIT_EXCEEDED",
            `input ${row} has more than the model's ${maxLength} tokens, and 'truncate' is false`,
          );
        }
        return sequence;
      },
      signal,
    );
  }

  describeTokens(text: string, addSpecialTokens: boolean): TokenDescription[] {
    const cased = this.#cased(text);
    const { ids, tokens, offsets, specialTokensMask } = this.tokenizer.encode(cased, {
      addSpecialTokens,
      offsets: "bytes",
    });
    const bytes = Buffer.from(cased);
    return Array.from(ids, (id, index) => {
      if (specialTokensMask[index])
        return { id, text: tokens[index], special: true, start: null, stop: null };
      const [start, stop] = offsets[index];
      return { id, text: bytes.toString("utf8", start, stop), special: false, start, stop };
    });
  }

  decode(ids: readonly number[], skipSpecialTokens: boolean): string {
    this.#checkIds(ids, "the list");
    return this.tokenizer.decode(ids, { skipSpecialTokens });
  }

  #cased(text: string): string {
    return this.#description.lowercase ? text.toLowerCase() : text;
  }

  /** A text's ids, or at least its first `enough` + 1: the rest of a long text would only be cut off. */
  #tokenize(text: string, enough: number): Uint32Array {
    for (let reach = 2 * TYPICAL_BYTES_PER_TOKEN * (enough + UNSETTLED_TOKENS); reach < text.length; ) {
      WORD_END.lastIndex = reach;
      const end = WORD_END.exec(text)?.index;
      if (end === undefined) break;
      const ids = this.tokenizer.encodeIds(this.#cased(text.slice(0, end)), BARE);
      if (ids.length > enough + UNSETTLED_TOKENS) return ids;
      reach = 4 * end;
    }
    return this.tokenizer.encodeIds(this.#cased(text), BARE);
  }

  /** Without any special tokens at either end, so that ids mean the same with them as without. */
  #readIds(bytes: Uint8Array, row: number): Uint32Array {
    if (bytes.length % ID_BYTES !== 0)
      throw invalidArgument(
        `element ${row} of 'token_ids' has ${bytes.length} bytes, which is not a list of int32`,
      );
    let ids = fromRaw("UINT32", [bytes.length / ID_BYTES], bytes).data;
    this.#checkIds(ids, `input ${row}`);
    const { opening, closing } = this.#single;
    if (opening.every((id, index) => ids[index] === id)) ids = ids.subarray(opening.length);
    const end = ids.length - closing.length;
    return closing.every((id, index) => ids[end + index] === id) ? ids.subarray(0, end) : ids;
  }

  #checkIds(ids: Iterable<number>, subject: string): void {
    const { vocabSize } = this.tokenizer;
    for (const id of ids) {
      if (id >= vocabSize)
        throw invalidArgument(
          `${subject} has the token id ${id}, but this model's tokenizer has only ${vocabSize} tokens`,
        );
    }
  }
}

function decodeText(bytes: Uint8Array, row: number): string {
  checkLimit(`input ${row}`, bytes.length, MAX_TEXT_BYTES);
  try {
    return utf8.decode(bytes);
  } catch (cause) {
    throw invalidArgument(`input ${row} is not UTF-8 text`, { cause });
  }
}
