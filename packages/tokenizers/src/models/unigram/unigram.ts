import type { Fields } from "../../config/fields.js";
import type { Text } from "../../text/text.js";
import type { Model } from "../model.js";
import type { TokenBuffer } from "../token-buffer.js";
import { ByteFallback } from "../unknown-token.js";
import { NO_TOKEN, type Vocabulary } from "../vocabulary.js";
import { type Path, type Scored, UNKNOWN } from "./lattice.js";
import { sampleAll, sampleBest } from "./sampling.js";
import { Viterbi } from "./viterbi.js";

const UNKNOWN_PENALTY = 10;
/** A longer word gets tables of its own, which are freed after it. */
const USUAL_BYTES = 4096;

/** Picks the tokens whose scores add up to the most. */
export class Unigram implements Model {
  readonly vocabulary: Vocabulary;
  readonly isRandom: boolean;
  readonly verbatimId: number;
  readonly #fields: Fields;
  readonly #scored: Scored;
  readonly #fallback: ByteFallback | undefined;
  readonly #alpha: number;
  readonly #bestCount: number;
  readonly #viterbi = new Viterbi(USUAL_BYTES);

  constructor(fields: Fields, vocabulary: Vocabulary, scores: Float64Array) {
    let lowest = Infinity;
    for (let id = 0; id < scores.length; id++) lowest = Math.min(lowest, scores[id]);
    this.vocabulary = vocabulary;
    this.verbatimId = fields.count("unk_id", NO_TOKEN);
    if (this.verbatimId >= vocabulary.size) throw fields.error("unk_id", "is past the end of the vocabulary");
    this.#fields = fields;
    this.#scored = { trie: vocabulary.trie(), scores, unknownScore: lowest - UNKNOWN_PENALTY };
    this.#fallback = fields.boolean("byte_fallback", false) ? new ByteFallback(vocabulary) : undefined;
    this.#alpha = fields.number("alpha", 0);
    this.#bestCount = fields.count("nbest_size", 0);
    this.isRandom = this.#alpha !== 0;
  }

  encode({ bytes }: Text, start: number, end: number, tokens: TokenBuffer): void {
    const { starts, ids } = this.#choosePath(bytes, start, end);
    const unknown = this.verbatimId;
    const first = tokens.length;
    // The path is read from its end, so the tokens are reversed afterwards.
    for (let to = end - start; to > 0; ) {
      let from = starts[to];
      if (ids[to] !== UNKNOWN && ids[to] !== unknown) tokens.push(ids[to], start + to);
      else {
        while (from > 0 && (ids[from] === UNKNOWN || ids[from] === unknown)) from = starts[from];
        this.#pushUnknown(bytes, start + from, start + to, tokens);
      }
      to = from;
    }
    tokens.reverseFrom(first);
  }

  #choosePath(bytes: Uint8Array, start: number, end: number): Path {
    if (!this.isRandom) {
      const viterbi = end - start > USUAL_BYTES ? new Viterbi(end - start) : this.#viterbi;
      return viterbi.run(this.#scored, bytes, start, end);
    }
    const word = bytes.subarray(start, end);
    if (this.#bestCount === 0) return sampleAll(this.#scored, word, this.#alpha);
    return sampleBest(this.#scored, word, this.#alpha, this.#bestCount);
  }

  #pushUnknown(bytes: Uint8Array, start: number, end: number, tokens: TokenBuffer): void {
    const id = this.vocabulary.find(bytes, start, end);
    if (id !== NO_TOKEN) tokens.push(id, end);
    else if (this.#fallback?.covers(bytes, start, end)) {
      for (let at = end - 1; at >= start; at--) tokens.push(this.#fallback.ids[bytes[at]], end);
    } else if (this.verbatimId !== NO_TOKEN) tokens.push(this.verbatimId, end);
    else
      throw this.#fields.error(
        "unk_id",
        "is missing, and the text has a character that is not in the vocabulary",
      );
  }
}
