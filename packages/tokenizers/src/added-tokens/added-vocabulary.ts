import type { Json } from "../config/fields.js";
import { NO_TOKEN, type Vocabulary } from "../models/vocabulary.js";
import { type AddedToken, addedTokenJson } from "./added-token.js";
import { Matcher, type Sought } from "./matcher.js";

/** The model's vocabulary together with the tokens added to it. */
export class AddedVocabulary {
  readonly model: Vocabulary;
  readonly added: ReadonlyMap<number, Sought>;
  readonly #ids: Map<string, number>;
  readonly #special: Set<string>;
  /** With the added tokens. */
  readonly size: number;

  /**
   * Ids follow from the order of the tokens, whatever a file says. A repeated token takes its last flags. The
   * tokens of `earlier` come first.
   */
  constructor(
    model: Vocabulary,
    tokens: readonly AddedToken[],
    normalize: (text: string) => string,
    earlier?: AddedVocabulary,
  ) {
    this.model = model;
    this.#ids = new Map(earlier ? earlier.#ids : []);
    this.#special = new Set(earlier ? earlier.#special : []);
    const added = new Map(earlier?.added);
    let nextId = earlier?.size ?? model.size;
    for (const token of tokens) {
      const { content } = token;
      if (token.special) this.#special.add(content);
      if (content === "") continue;
      const id = this.idOf(content) ?? nextId++;
      const text = token.normalized ? normalize(content) : content;
      this.#ids.set(content, id);
      added.set(id, { id, token, text, isSpecial: this.#special.has(content) });
    }
    this.added = added;
    this.size = nextId;
  }

  /** Finds the tokens that are sought in normalized text, or the others. */
  matcher(normalized: boolean): Matcher {
    return new Matcher(
      [...this.added.values()].filter(({ token, text }) => token.normalized === normalized && text !== ""),
    );
  }

  /** One more than the highest id. */
  get idCount(): number {
    return [...this.added.keys()].reduce((count, id) => Math.max(count, id + 1), this.model.idCount);
  }

  idOf(token: string): number | undefined {
    const id = this.#ids.get(token) ?? this.model.idOf(token);
    return id === NO_TOKEN ? undefined : id;
  }

  tokenOf(id: number): string | undefined {
    return this.added.get(id)?.text ?? this.model.tokenOf(id);
  }

  isSpecial(token: string): boolean {
    return this.#special.has(token);
  }

  toMap(): Map<string, number> {
    return new Map([...this.model.entries(), ...this.#ids]);
  }

  toJSON(): Json[] {
    const byId = [...this.added.values()].sort((left, right) => left.id - right.id);
    return byId.map(({ id, token }) => ({ id, ...addedTokenJson(token) }));
  }
}
