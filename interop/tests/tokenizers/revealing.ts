// Tokenizers whose output shows exactly what one stage did.

/** Every byte of the normalized text becomes a token, with its offsets. */
export function revealing({ normalizer }): string {
  const vocab = Object.fromEntries(
    Array.from({ length: 256 }, (_, byte) => [
      `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`,
      byte,
    ]),
  );
  const model = { type: "BPE", byte_fallback: true, vocab, merges: [] };
  return JSON.stringify({ normalizer, decoder: { type: "ByteFallback" }, model });
}

/** Every piece becomes one token, with its offsets. */
export function splitting(preTokenizer: object): string {
  return JSON.stringify({
    pre_tokenizer: preTokenizer,
    model: { type: "WordLevel", unk_token: "?", vocab: { "?": 0 } },
  });
}
