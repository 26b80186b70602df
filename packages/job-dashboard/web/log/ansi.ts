import Anser from "anser";
import { type CSSProperties, createElement, Fragment, memo, type ReactNode } from "react";

/** The sixteen basic colours, readable on the log's dark background. */
const PALETTE =
  "#7f848e #ff7b72 #7ee787 #f2cc60 #79c0ff #d2a8ff #76e3ea #d0d7de #9198a1 #ffa198 #aff5b4 #f8e3a1 #a5d6ff #e2c5ff #b3f0ff #ffffff".split(
    " ",
  );
const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

/** Titles and links, which a terminal would not print. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const OPERATING_SYSTEM_COMMAND = /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

function colourOf(name: string | null, truecolor: string | null): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${truecolor})`;
  const index = Number(
    /\d+/.exec(name)?.[0] ??
      NAMES.indexOf(name.split("-").at(-1) as string) + (name.includes("bright") ? 8 : 0),
  );
  if (index < 16) return PALETTE[index];
  if (index >= 232) return `rgb(${Array(3).fill(10 * index - 2312)})`;
  return `rgb(${[36, 6, 1].map((step) => [0, 95, 135, 175, 215, 255][Math.floor((index - 16) / step) % 6])})`;
}

function styleOf({ fg, bg, fg_truecolor, bg_truecolor, decorations }: Anser.AnserJsonEntry): CSSProperties {
  const background = colourOf(bg, bg_truecolor);
  return {
    color: colourOf(fg, fg_truecolor) ?? (background && "#000"),
    background,
    fontWeight: decorations.includes("bold") ? 700 : undefined,
    fontStyle: decorations.includes("italic") ? "italic" : undefined,
    opacity: decorations.includes("dim") ? 0.7 : undefined,
    textDecoration: decorations.includes("underline") ? "underline" : undefined,
  };
}

/** Which characters of `text` are part of a match. */
function matchedIn(text: string, search: string): boolean[] {
  const matched: boolean[] = [];
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  for (const { index, 0: match } of search ? text.matchAll(pattern) : []) {
    for (let at = index; at < index + match.length; at++) matched[at] = true;
  }
  return matched;
}

/** One row of a log. It only ever makes text nodes, so nothing that a job prints becomes markup. */
export const AnsiText = memo(function AnsiText({ text, search }: { text: string; search: string }) {
  // A progress bar redraws its line after a carriage return.
  const redraws = text.replace(OPERATING_SYSTEM_COMMAND, "").split("\r");
  const isWanted = (redraw: string) => Anser.ansiToText(redraw).trim() !== "";
  const shown =
    (search && redraws.findLast((redraw) => matchedIn(redraw, search).length > 0)) ||
    redraws.findLast(isWanted);
  const parts = Anser.ansiToJson(shown ?? "", { use_classes: true, remove_empty: true });
  const matched = matchedIn(parts.map(({ content }) => content).join(""), search);
  const nodes: ReactNode[] = [];
  let offset = 0;
  for (const part of parts) {
    const { content } = part;
    for (let start = 0, end = 0; start < content.length; start = end) {
      while (end < content.length && matched[offset + end] === matched[offset + start]) end++;
      const piece = content.slice(start, end);
      nodes.push(
        matched[offset + start]
          ? createElement("mark", null, piece)
          : createElement("span", { style: styleOf(part) }, piece),
      );
    }
    offset += content.length;
  }
  return createElement(Fragment, null, ...nodes);
});
