import type { Pieces } from "../text/pieces.js";

export interface PreTokenizer {
  /** Returns scratch pieces, of the same text or of a scratch text. */
  split(pieces: Pieces): Pieces;
  /** Set if it treats the piece at the start of the caller's text differently. */
  readonly findsTextStart?: boolean;
}
