import { lazy } from "../lazy.js";
import { scratch } from "../text/scratch.js";
import type { Text } from "../text/text.js";
import { charAt, charBefore, charSize } from "../text/utf8.js";
import { CharMemo } from "../unicode/char-memo.js";
import { combiningClass, decomposable } from "../unicode/classes.js";
import { composePair, composesWithPrevious, decompose } from "../unicode/composition.js";
import type { Normalizer } from "./normalizer.js";

type Form = "NFC" | "NFD" | "NFKC" | "NFKD";

/** A character of the output, and how many characters of the input it uses up. */
interface Mapped {
  char: number;
  uses: number;
  readonly order: number;
}

// A character's traits are its combining class and these flags.
const ORDER = 0xff;
const MAY_CHANGE = 0x100;
const JOINS_PREVIOUS = 0x200;

class NormalForm implements Normalizer {
  readonly #form: Form;
  readonly #composes: boolean;
  readonly #decomposition: "NFD" | "NFKD";
  readonly #traits = new CharMemo((char) => this.#traitsOf(char));
  readonly #decomposed = new Map<number, number[]>();

  constructor(form: Form) {
    this.#form = form;
    this.#composes = form.endsWith("C");
    this.#decomposition = form.includes("K") ? "NFKD" : "NFD";
  }

  normalize(text: Text): Text {
    const { bytes, end } = text;
    let at = this.#nextChange(bytes, text.start, end);
    if (at === end) return text;
    const output = scratch.text(text.aligned);
    let copied = text.start;
    for (; at < end; at = this.#nextChange(bytes, copied, end)) {
      // Widen to the stretch that can be normalized on its own.
      let start = at;
      while (start > copied && this.#joinsPrevious(bytes, start)) start = charBefore(bytes, start);
      output.copy(text, copied, start);
      copied = at + charSize(bytes[at]);
      while (copied < end && this.#joinsPrevious(bytes, copied)) copied += charSize(bytes[copied]);
      this.#rewrite(text, start, copied, output);
    }
    output.copy(text, copied, end);
    return output;
  }

  #traitsOf(char: number): number {
    const text = String.fromCodePoint(char);
    const [first] = decompose(char, this.#decomposition);
    const combines = this.#composes && composesWithPrevious(first);
    const changes = combines || (decomposable().has(char) && text.normalize(this.#form) !== text);
    const joins = combines || combiningClass().get(first) !== 0;
    return combiningClass().get(char) | (changes ? MAY_CHANGE : 0) | (joins ? JOINS_PREVIOUS : 0);
  }

  #joinsPrevious(bytes: Uint8Array, at: number): boolean {
    return (this.#traits.get(charAt(bytes, at)) & JOINS_PREVIOUS) !== 0;
  }

  #nextChange(bytes: Uint8Array, start: number, end: number): number {
    for (let at = start; at < end; at++) {
      if (bytes[at] < 0xc0) continue;
      const traits = this.#traits.get(charAt(bytes, at));
      if (traits & MAY_CHANGE) return at;
      if (traits === 0 || at === start) continue;
      // A mark may be out of order with the one before it, or with one inside a composed character.
      const previous = charAt(bytes, charBefore(bytes, at));
      if ((this.#traits.get(previous) & ORDER) > (traits & ORDER) || decomposable().has(previous)) return at;
    }
    return end;
  }

  #rewrite(text: Text, start: number, end: number, output: Text): void {
    const { bytes } = text;
    const decomposed = this.#decompose(bytes, start, end);
    // Origins are handed out in order of output, wherever a reordered mark came from.
    let next = start;
    for (const { char, uses } of this.#composes ? compose(decomposed) : decomposed) {
      output.insertChar(char, text, uses > 0 ? next : next - 1);
      for (let used = 0; used < uses; used++) next += charSize(bytes[next]);
    }
  }

  #decompose(bytes: Uint8Array, start: number, end: number): Mapped[] {
    const result: Mapped[] = [];
    let ordered = true;
    for (let at = start; at < end; at += charSize(bytes[at])) {
      let uses = 1;
      for (const char of this.#partsOf(charAt(bytes, at))) {
        const order = this.#traits.get(char) & ORDER;
        if (order !== 0 && result.length > 0 && result[result.length - 1].order > order) ordered = false;
        result.push({ char, uses, order });
        uses = 0;
      }
    }
    return ordered ? result : reorder(result);
  }

  #partsOf(char: number): number[] {
    if (char < 0x80) return [char];
    let parts = this.#decomposed.get(char);
    if (!parts) {
      parts = decompose(char, this.#decomposition);
      if (parts[0] !== char) this.#decomposed.set(char, parts);
    }
    return parts;
  }
}

/** Sorts each run of marks by combining class. */
function reorder(chars: Mapped[]): Mapped[] {
  const runs: Mapped[][] = [[]];
  for (const mapped of chars) {
    if (mapped.order === 0) runs.push([]);
    runs[runs.length - 1].push(mapped);
  }
  return runs.flatMap((run) => run.sort((left, right) => left.order - right.order));
}

function compose(chars: Mapped[]): Mapped[] {
  const result: Mapped[] = [];
  let starter: Mapped | undefined;
  for (const mapped of chars) {
    const last = result[result.length - 1];
    const reaches = starter && (last === starter || last.order < mapped.order);
    const composite = reaches ? composePair((starter as Mapped).char, mapped.char) : undefined;
    if (starter && composite !== undefined) {
      starter.char = composite;
      starter.uses += mapped.uses;
      continue;
    }
    if (mapped.order === 0) starter = mapped;
    result.push(mapped);
  }
  return result;
}

const shared = (form: Form) => lazy(() => new NormalForm(form));
const FORMS = { NFC: shared("NFC"), NFD: shared("NFD"), NFKC: shared("NFKC"), NFKD: shared("NFKD") };

export function normalForm(form: Form): Normalizer {
  return FORMS[form]();
}
