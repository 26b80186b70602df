import {
  type AlternativeElementNode,
  type AlternativeNode,
  type AssertionNode,
  type CharacterClassElementNode,
  type CharacterClassNode,
  type CharacterSetNode,
  type GroupNode,
  parse,
  type QuantifierNode,
} from "oniguruma-parser/parser";
import { CharSet } from "../unicode/char-set.js";
import { char, choice, type Expression, literal, look, repeat, sequence } from "./expression.js";
import { classInAnyCase, literalInAnyCase } from "./ignore-case.js";
import { bareWord, property } from "./properties.js";

interface Mode {
  readonly ignoreCase: boolean;
  readonly dotAll: boolean;
  /** The number of each named group so far. */
  readonly groups: Map<string, number>;
}

const LF = CharSet.of(10);
const ANY = new CharSet([]).not();
const LINE_BREAKS = CharSet.of([10, 13], 0x85, 0x2028, 0x2029);
const PROPERTY_OF_ESCAPE: Readonly<Record<string, string>> = { any: "any", hex: "xdigit" };
const TEXT_END = look(char(ANY), { negate: true });

/** Reads a pattern as Oniguruma, the engine of Hugging Face tokenizers, understands it. */
export function parseOniguruma(pattern: string): Expression {
  // The parser reads `\p{Punct}` as `[[:punct:]]`, which also has the symbols.
  const unambiguous = pattern.replace(/\\([pP]\{\^?)punct\}|\\./gis, (escaped, open) =>
    open ? `\\${open}P}` : escaped,
  );
  const { body } = parse(unambiguous, { skipPropertyNameValidation: true });
  return alternatives(body, { ignoreCase: false, dotAll: false, groups: new Map() });
}

function withFlags(mode: Mode, flags: GroupNode["flags"]): Mode {
  const flag = (name: "ignoreCase" | "dotAll") =>
    !flags?.disable?.[name] && (flags?.enable?.[name] ?? mode[name]);
  return { ...mode, ignoreCase: flag("ignoreCase"), dotAll: flag("dotAll") };
}

function alternatives(branches: AlternativeNode[], mode: Mode): Expression {
  const items: Expression[] = [];
  for (const [index, { body }] of branches.entries()) {
    const split = body.findIndex((node) => node.type === "Directive" && node.kind === "flags");
    const directive = body[split];
    if (directive?.type !== "Directive") {
      items.push(elements(body, mode));
      continue;
    }
    // A bare (?i) opens a group that runs to the end of the enclosing one, later alternatives included.
    const rest = [{ ...branches[index], body: body.slice(split + 1) }, ...branches.slice(index + 1)];
    items.push(
      sequence([elements(body.slice(0, split), mode), alternatives(rest, withFlags(mode, directive.flags))]),
    );
    break;
  }
  return choice(items);
}

function elements(nodes: AlternativeElementNode[], mode: Mode): Expression {
  const items: Expression[] = [];
  let chars: number[] = [];
  for (const [index, node] of nodes.entries()) {
    if (node.type !== "Character") items.push(element(node, mode));
    else if (chars.push(node.value) && nodes[index + 1]?.type !== "Character") {
      items.push(mode.ignoreCase ? literalInAnyCase(chars) : literal(chars));
      chars = [];
    }
  }
  return sequence(items);
}

function element(node: AlternativeElementNode, mode: Mode): Expression {
  switch (node.type) {
    case "CharacterClass":
      return mode.ignoreCase ? classInAnyCase(members(node), node.negate) : char(classElement(node));
    case "CharacterSet":
      return escaped(node, mode);
    case "Assertion":
      return assertion(node);
    case "Quantifier":
      return quantified(node, elements([node.body], mode));
    case "Group": {
      const body = alternatives(node.body, withFlags(mode, node.flags));
      return node.atomic ? { kind: "atomic", body } : body;
    }
    case "CapturingGroup":
      if (node.name) mode.groups.set(node.name, node.number);
      return { kind: "capture", body: alternatives(node.body, mode), group: node.number };
    case "LookaroundAssertion":
      return look(alternatives(node.body, mode), { behind: node.kind === "lookbehind", negate: node.negate });
    case "Backreference": {
      if (mode.ignoreCase) throw new Error("a backreference that ignores case is not supported");
      const group = typeof node.ref === "number" ? node.ref : (mode.groups.get(node.ref) as number);
      return { kind: "backreference", group };
    }
    default:
      throw new Error(`${node.type === "Directive" ? "\\K" : node.type} is not supported`);
  }
}

function quantified({ kind, min, max }: QuantifierNode, body: Expression): Expression {
  // In Oniguruma `a{2}?` is an optional `a{2}`, and not a lazy one.
  if (kind === "lazy" && min === max) return repeat(repeat(body, min, max), 0, 1);
  const repeated = repeat(body, min, max, kind === "lazy");
  if (kind !== "possessive") return repeated;
  if (body.kind !== "char") return { kind: "atomic", body: repeated };
  // Stopping only where no more would match says the same, in a form that an automaton can run.
  const stopped = sequence([repeated, look(body, { negate: true })]);
  return max === Infinity ? stopped : choice([repeat(body, max, max), stopped]);
}

function escaped(node: CharacterSetNode, mode: Mode): Expression {
  if (node.kind === "dot") return char(mode.dotAll ? ANY : LF.not());
  if (node.kind === "word" || node.value?.toLowerCase() === "word")
    return char(node.negate ? bareWord().not() : bareWord());
  if (node.kind === "newline") {
    return node.negate
      ? char(LF.not())
      : { kind: "atomic", body: choice([literal([13, 10]), char(LINE_BREAKS)]) };
  }
  if (node.kind === "text_segment") return { kind: "grapheme" };
  return char(classElement(node));
}

function members(node: CharacterClassNode): CharSet {
  const sets = node.body.map(classElement);
  return node.kind === "union" ? CharSet.union(sets) : sets.reduce((left, right) => left.and(right));
}

function classElement(node: CharacterClassElementNode): CharSet {
  if (node.type === "Character") return CharSet.of(node.value);
  if (node.type === "CharacterClassRange") return CharSet.of([node.min.value, node.max.value]);
  let set: CharSet;
  if (node.type === "CharacterClass") set = members(node);
  else if (node.kind === "posix" && node.value === "punct") set = property("posixpunct");
  else set = property(node.value ?? PROPERTY_OF_ESCAPE[node.kind] ?? node.kind);
  return node.negate ? set.not() : set;
}

function assertion({ kind, negate = false }: AssertionNode): Expression {
  switch (kind) {
    case "string_start":
      return look(char(ANY), { behind: true, negate: true });
    case "line_start":
      // The end of a text does not begin a line, even after a line feed.
      return sequence([look(char(LF.not()), { behind: true, negate: true }), look(char(ANY))]);
    case "search_start":
      return { kind: "searchStart" };
    case "string_end":
      return TEXT_END;
    case "line_end":
      return look(char(LF.not()), { negate: true });
    case "string_end_newline":
      return look(sequence([repeat(char(LF), 0, 1), TEXT_END]));
    case "word_boundary": {
      const word = char(bareWord());
      return choice([
        sequence([look(word, { behind: true }), look(word, { negate: !negate })]),
        sequence([look(word, { behind: true, negate: true }), look(word, { negate })]),
      ]);
    }
    default:
      throw new Error("\\y and \\Y are not supported");
  }
}
