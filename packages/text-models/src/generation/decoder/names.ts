/** The inputs and outputs of a span's graph. */
export const GRAPH = {
  /** Token ids [batch, tokens] for the first layer, and hidden states [batch, tokens, width] for any other. */
  input: "input",
  /** [batch]: the position of each row's last token. */
  lastPositions: "last_positions",
  /** The highest of those, plus one. */
  longest: "longest",
  /** [rows]: the tokens, counted across the batch, whose logits are wanted. */
  predicted: "predicted",
  /** [batch, key heads, capacity, head width]: the keys of the span's first layer, its values, and so on. */
  cache: (part: number) => `cache.${part}`,
  /** The same with the step's tokens. Given the same memory, attention writes only those. */
  grownCache: (part: number) => `grown_cache.${part}`,
  /** The first output, and not a tensor. See `runInPlace`. */
  stopper: "stopper",
  /** A scalar that is written last, and so shows that a run has come to its end. */
  resultSize: "result_size",
  /** The input of a layer. */
  hidden: (layer: number) => `hidden.${layer}`,
  logits: "logits",
};
