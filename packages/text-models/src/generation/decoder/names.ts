/** The inputs and outputs of a span's graph. */
export const GRAPH = {
  /** Token ids [batch, tokens] for the first layer, and hidden states [batch, tokens, width] for any other. */
  input: "input",
  /** [batch]: the position of each row's last token. */
  lastPositions: "last_positions",
  /** The highest of those, plus one. */
  longest: "longest",
  /** [batch, key heads, tokens, 1]: the position of each token. */
  positions: "positions",
  /** [rows]: the tokens, counted across the batch, whose logits are wanted. */
  predicted: "predicted",
  /** [batch, key heads, capacity, head width]: the keys of the span's first layer, its values, and so on. */
  cache: (part: number) => `cache.${part}`,
  /** [parts × batch, key heads, tokens, head width]: what the step adds to the cache. */
  additions: "additions",
  /** The input of a layer. */
  hidden: (layer: number) => `hidden.${layer}`,
  logits: "logits",
};
