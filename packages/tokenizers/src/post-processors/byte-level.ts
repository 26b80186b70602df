import type { Fields } from "../config/fields.js";
import type { PostProcessor } from "./post-processor.js";

export function byteLevel(fields: Fields): PostProcessor {
  const hasPrefixSpace = fields.boolean("add_prefix_space", true);
  if (!fields.boolean("trim_offsets", true)) return (groups) => groups;
  return (groups) =>
    groups.map((group) =>
      group.map((slot, index) => ({
        ...slot,
        trims: [...slot.trims, { hasPrefixSpace, leads: index === 0 }],
      })),
    );
}
