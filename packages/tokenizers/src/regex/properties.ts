import { lazy } from "../lazy.js";
import { CHAR_COUNT, CharSet } from "../unicode/char-set.js";
import {
  alphabetic,
  categories,
  isCategory,
  lowercase,
  pictographic,
  uppercase,
  WHITESPACE,
} from "../unicode/classes.js";

const graphic = () => categories("cc", "cn").or(WHITESPACE).not();

/** Oniguruma's own names, and those whose meaning has changed since its Unicode 16. */
const NAMED: Readonly<Record<string, () => CharSet>> = {
  alnum: () => alphabetic().or(categories("nd")),
  alpha: alphabetic,
  alphabetic,
  any: () => CharSet.of([0, CHAR_COUNT - 1]),
  ascii: () => CharSet.of([0, 0x7f]),
  blank: () => categories("zs").or(CharSet.of(9)),
  cntrl: () => categories("cc"),
  digit: () => categories("nd"),
  extendedpictographic: pictographic,
  extpict: pictographic,
  graph: graphic,
  lc: () => categories("lu", "ll", "lt"),
  lower: lowercase,
  lowercase,
  posixpunct: () => categories("p", "s"),
  print: () => graphic().or(categories("zs")),
  punct: () => categories("p"),
  space: () => WHITESPACE,
  upper: uppercase,
  uppercase,
  whitespace: () => WHITESPACE,
  word: () => alphabetic().or(categories("m", "nd", "pc")),
  xdigit: () => CharSet.of([0x30, 0x39], [0x41, 0x46], [0x61, 0x66]),
};

const LONG_NAMES: Readonly<Record<string, string>> = {
  casedletter: "lc",
  letter: "l",
  lowercaseletter: "ll",
  otherletter: "lo",
  unassigned: "cn",
  other: "c",
};

const assigned = lazy(() => categories("cn").not());

/** Asks the runtime about a script or a rarer property, for the characters that Unicode 16 has. */
function fromRuntime(name: string): CharSet | undefined {
  const titled = name
    .toLowerCase()
    .replace(/(^|[ _-]+)(\w)/g, (_, gap, letter) => (gap && "_") + letter.toUpperCase());
  const underscored = name.replace(/(?<=[a-z])(?=[A-Z])/g, "_");
  const spellings = [titled, underscored, name].flatMap((spelling) => [`Script=${spelling}`, spelling]);
  for (const spelling of spellings) {
    let regex: RegExp;
    try {
      regex = new RegExp(`\\p{${spelling}}`, "u");
    } catch {
      continue;
    }
    const edges: number[] = [];
    for (const char of assigned()) {
      if (!regex.test(String.fromCodePoint(char))) continue;
      if (edges.at(-1) === char) edges[edges.length - 1]++;
      else edges.push(char, char + 1);
    }
    return new CharSet(edges);
  }
  return undefined;
}

const known = new Map<string, CharSet>();

/** The characters of `\p{name}`, whatever its case, spaces, hyphens and underscores. */
export function property(name: string): CharSet {
  const slug = name.toLowerCase().replace(/[ _-]/g, "");
  const key = Object.hasOwn(LONG_NAMES, slug) ? LONG_NAMES[slug] : slug;
  const set =
    known.get(key) ??
    (Object.hasOwn(NAMED, key) ? NAMED[key]() : isCategory(key) ? categories(key) : fromRuntime(name));
  if (!set) throw new Error(`the property \\p{${name}} is not supported`);
  known.set(key, set);
  return set;
}

/** `\w`, `\p{Word}` and `\b` outside brackets also take the superscripts and fractions of Latin-1. */
export const bareWord = lazy(() => property("word").or(CharSet.of(0xb2, 0xb3, 0xb9, [0xbc, 0xbe])));
