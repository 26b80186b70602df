import type { ComponentJson } from "../config/types.js";

/** A post-processor with new ids for its special tokens. */
export function renumber(processor: ComponentJson, idOf: (token: string) => number): ComponentJson {
  const result: Record<string, unknown> = { ...processor };
  const { processors, special_tokens: specials } = processor;
  for (const name of ["cls", "sep"]) {
    const marker = processor[name];
    if (Array.isArray(marker)) result[name] = [marker[0], idOf(marker[0])];
  }
  if (Array.isArray(processors)) result.processors = processors.map((part) => renumber(part, idOf));
  if (specials) {
    const entries = Object.entries(specials as Record<string, { tokens: string[] }>);
    result.special_tokens = Object.fromEntries(
      entries.map(([name, special]) => [name, { ...special, ids: special.tokens.map(idOf) }]),
    );
  }
  return result;
}
