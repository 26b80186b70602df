import type { Fields } from "./fields.js";

/** The components that one stage of the pipeline can be made of. */
export interface Stage<T> {
  /** The stage's field in `tokenizer.json`. */
  readonly field: string;
  /** The field in which a `Sequence` lists its parts. */
  readonly parts: string;
  readonly types: Readonly<Record<string, (fields: Fields) => T>>;
  /** Old files leave out `type`. The first of these fields that a component has gives it away. */
  readonly typeByField: Readonly<Record<string, string>>;
}

/** The components of a stage in the order that they run, with sequences flattened. */
export function readStage<T>(definition: Fields, stage: Stage<T>): T[] {
  return definition.has(stage.field) ? readComponent(definition.object(stage.field), stage) : [];
}

function readComponent<T>(fields: Fields, stage: Stage<T>): T[] {
  const shapes = Object.entries({ [stage.parts]: "Sequence", ...stage.typeByField });
  const implied = shapes.find(([field]) => fields.has(field))?.[1];
  const type = fields.choice("type", [...Object.keys(stage.types), "Sequence"], implied);
  if (type !== "Sequence") return [stage.types[type](fields)];
  return fields.list(stage.parts, (list, index) => readComponent(list.object(index), stage)).flat();
}
