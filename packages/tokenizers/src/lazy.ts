/** Builds a value on first use, so that loading pays only for what a tokenizer needs. */
export function lazy<T>(build: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= build();
    return value;
  };
}
