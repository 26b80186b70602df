/** One component, as `tokenizer.json` writes it: `{ type: "Split", pattern: { Regex: "\\d" }, … }`. */
export interface ComponentJson {
  readonly type?: string;
  readonly [field: string]: unknown;
}

/** The contents of a `tokenizer.json`. */
export interface TokenizerJson {
  version?: string;
  truncation?: Record<string, unknown> | null;
  padding?: Record<string, unknown> | null;
  added_tokens?: Record<string, unknown>[];
  normalizer?: ComponentJson | null;
  pre_tokenizer?: ComponentJson | null;
  post_processor?: ComponentJson | null;
  decoder?: ComponentJson | null;
  model: ComponentJson;
}
