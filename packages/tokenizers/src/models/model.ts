import type { Pieces } from "../text/pieces.js";
import type { Text } from "../text/text.js";
import type { TokenBuffer } from "./token-buffer.js";
import type { Vocabulary } from "./vocabulary.js";

/** Turns one word into tokens. */
export interface WordEncoder {
  /** Appends the tokens of `text.bytes[start..end]`, which is not empty. */
  encode(text: Text, start: number, end: number, tokens: TokenBuffer): void;
  /** Cuts words into parts that encode on their own to the same tokens, and so are worth caching. */
  subdivide?(words: Pieces): Pieces;
}

export interface Model extends WordEncoder {
  readonly vocabulary: Vocabulary;
  /** Whether the same word can give other tokens next time. */
  readonly isRandom: boolean;
  /** The id of a token that shows the text that it stands for, and not its own name. */
  readonly verbatimId?: number;
  /** An encoder for words whose bytes have not been spelled in GPT-2's alphabet, if the model has one. */
  forRawBytes?(): WordEncoder | undefined;
}
