import { invalidArgument } from "@pollen-ml/core";
import type { Tokenizer } from "@pollen-ml/tokenizers";

/** A special token, or the place of the first or second text. */
type Slot = { readonly typeId: number } & ({ readonly id: number } | { readonly text: number });

export interface Sequence {
  readonly ids: Uint32Array;
  readonly typeIds: Uint8Array;
  readonly truncated: boolean;
}

/** The special tokens that go around one text or two, so that texts can be tokenized and cut apart from them. */
export class Template {
  readonly specialCount: number;
  /** The special tokens before the first text and after the last. */
  readonly opening: readonly number[];
  readonly closing: readonly number[];
  readonly #slots: Slot[] = [];

  constructor(tokenizer: Tokenizer, texts: 1 | 2) {
    const { ids, typeIds, sequenceIds } = tokenizer.encode(texts === 1 ? "a" : ["a", "a"]);
    for (const [index, text] of sequenceIds.entries()) {
      if (text === null) this.#slots.push({ id: ids[index], typeId: typeIds[index] });
      else if (text !== sequenceIds[index - 1]) this.#slots.push({ text, typeId: typeIds[index] });
    }
    this.specialCount = this.#slots.length - texts;
    this.opening = Array.from(ids.subarray(0, sequenceIds.indexOf(0)));
    this.closing = Array.from(ids.subarray(sequenceIds.lastIndexOf(texts - 1) + 1));
  }

  /** Joins texts into at most `maxLength` tokens. The longer of a pair gives way first, as in transformers. */
  fill(texts: readonly Uint32Array[], maxLength: number, direction: "left" | "right"): Sequence {
    const room = maxLength - this.specialCount;
    if (room < texts.length)
      throw invalidArgument(`the model's length of ${maxLength} leaves no room for text`);
    const [first, second = 0] = texts.map(({ length }) => length);
    const shorter = Math.min(first, second, room >> 1);
    const limits = first > second ? [room - shorter, shorter] : [shorter, room - shorter];
    const kept = texts.map((ids, text) =>
      direction === "right"
        ? ids.subarray(0, limits[text])
        : ids.subarray(Math.max(0, ids.length - limits[text])),
    );

    const ids = new Uint32Array(this.specialCount + Math.min(first + second, room));
    const typeIds = new Uint8Array(ids.length);
    let end = 0;
    for (const slot of this.#slots) {
      const tokens = "id" in slot ? [slot.id] : kept[slot.text];
      ids.set(tokens, end);
      typeIds.fill(slot.typeId, end, end + tokens.length);
      end += tokens.length;
    }
    return { ids, typeIds, truncated: first + second > room };
  }
}
