import type { AddedTokenInput } from "../added-tokens/added-token.js";

export interface TrainProgress {
  /** Reading counts characters and has no total. Learning counts steps. */
  readonly phase: "reading" | "learning";
  readonly done: number;
  readonly total?: number;
}

export interface TrainOptions {
  /** With the special tokens. The default is 8,000 for Unigram and 30,000 for the others. */
  readonly vocabSize?: number;
  /** They take the first ids. The default is those that the tokenizer has. */
  readonly specialTokens?: readonly AddedTokenInput[];
  /** BPE, WordPiece, WordLevel: how often a pair or a word has to occur. */
  readonly minFrequency?: number;
  /** Characters to have even if the texts lack them. The default is all 256 for a byte-level tokenizer. */
  readonly initialAlphabet?: Iterable<string>;
  /** BPE, WordPiece: keeps only this many of the most frequent characters. */
  readonly limitAlphabet?: number;
  /** BPE, WordPiece: the default is the model's. */
  readonly continuingSubwordPrefix?: string;
  readonly endOfWordSuffix?: string;
  /** BPE: tokens of three characters or more stay shorter than this. */
  readonly maxTokenLength?: number;
  /** Unigram: the most characters in a token; 16 by default. */
  readonly maxPieceLength?: number;
  /** Unigram: the share of tokens that each round keeps; 0.75 by default. */
  readonly shrinkingFactor?: number;
  /** Unigram: estimates in each round; 2 by default. */
  readonly subIterations?: number;
  /** Unigram: the default is the model's, or `<unk>`. */
  readonly unkToken?: string;
  readonly onProgress?: (progress: TrainProgress) => void;
  readonly signal?: AbortSignal;
}
