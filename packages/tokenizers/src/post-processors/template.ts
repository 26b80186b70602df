import type { Fields } from "../config/fields.js";
import { type PostProcessor, type Slot, slotFor } from "./post-processor.js";

export function template(fields: Fields): PostProcessor {
  const read = (name: string, sequences: string[]) =>
    fields.list(name, (list, index) =>
      readPiece(list.object(index), fields.object("special_tokens"), sequences),
    );
  const templates = [read("single", ["A"]), read("pair", ["A", "B"])];
  return (groups, addSpecialTokens) => {
    const pieces = templates[groups.length - 1];
    if (!pieces) throw fields.error("type", "cannot follow another template that adds tokens");
    return pieces.flatMap((piece) => {
      if (typeof piece.content !== "number") return addSpecialTokens ? [[piece]] : [];
      return [groups[piece.content].map((slot) => ({ ...slot, typeId: piece.typeId }))];
    });
  };
}

function readPiece(piece: Fields, specialTokens: Fields, sequences: string[]): Slot {
  if (piece.has("Sequence")) {
    const sequence = piece.object("Sequence");
    return slotFor(sequence.choice("id", sequences) === "A" ? 0 : 1, sequence.id("type_id"));
  }
  const reference = piece.object("SpecialToken");
  const special = specialTokens.object(reference.string("id"));
  const ids = Uint32Array.from(special.list("ids", (list, index) => list.id(index)));
  const tokens = special.list("tokens", (list, index) => list.string(index));
  if (ids.length !== tokens.length) throw special.error("tokens", "must have one entry for each id");
  return slotFor({ ids, tokens }, reference.id("type_id"));
}
