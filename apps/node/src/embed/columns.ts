import { invalidArgument } from "@pollen-ml/core";

const TEXT_NAMES = ["text", "sentence", "content", "body", "document", "passage", "input"];

const canonical = (name: string): string => name.trim().toLowerCase();

/** The positions of the columns that could be meant: `wanted`, or else any with a usual name for text. */
export function matchColumns(names: readonly string[], wanted: string | undefined): number[] {
  const positions = (fits: (name: string) => boolean) =>
    [...names.keys()].filter((index) => fits(names[index]));
  const exact = positions((name) => name === (wanted ?? TEXT_NAMES[0]));
  if (exact.length > 0) return exact;
  const close = positions((name) => canonical(name) === canonical(wanted ?? TEXT_NAMES[0]));
  return close.length > 0 || wanted !== undefined
    ? close
    : positions((name) => TEXT_NAMES.includes(canonical(name)));
}

export function chooseColumn(names: readonly string[], wanted: string | undefined, place: string): number {
  const [position, ...others] = matchColumns(names, wanted);
  if (position !== undefined && others.length === 0) return position;
  const listed = names
    .slice(0, 20)
    .map((name) => JSON.stringify(name.slice(0, 40)))
    .join(", ");
  if (wanted === undefined) throw invalidArgument(`${place}: choose the text with --column, from ${listed}`);
  throw invalidArgument(
    `${place} has ${position === undefined ? "no" : "more than one"} '${wanted}' among ${listed}`,
  );
}
