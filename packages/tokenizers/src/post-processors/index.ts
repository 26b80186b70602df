import type { Fields } from "../config/fields.js";
import type { Stage } from "../config/stage.js";
import { bert } from "./bert.js";
import { byteLevel } from "./byte-level.js";
import type { PostProcessor } from "./post-processor.js";
import { roberta } from "./roberta.js";
import { template } from "./template.js";

export const POST_PROCESSORS: Stage<PostProcessor> = {
  field: "post_processor",
  parts: "processors",
  types: {
    // Upstream goes by shape and not by name for these two, which have the same markers.
    BertProcessing: (fields) => (hasTrimming(fields) ? roberta : bert)(fields),
    RobertaProcessing: (fields) => (hasTrimming(fields) ? roberta : bert)(fields),
    ByteLevel: byteLevel,
    TemplateProcessing: template,
  },
  typeByField: { cls: "BertProcessing", single: "TemplateProcessing", trim_offsets: "ByteLevel" },
};

function hasTrimming(fields: Fields): boolean {
  return fields.has("trim_offsets") && fields.has("add_prefix_space");
}
