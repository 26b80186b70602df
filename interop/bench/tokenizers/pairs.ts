import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Tokenizer, type TokenizerJson } from "@pollen-ml/tokenizers";
import { Tokenizer as PeerTokenizer } from "tokenizers";
import type { Prepare, Sweep } from "../wide/sweep.js";
import { FAMILIES } from "./families.js";

export const PEER = "Hugging Face 0.23";

/** One definition, in Pollen and in Hugging Face's binding for Node. */
export interface Pair {
  readonly ours: Tokenizer;
  readonly peer: PeerTokenizer;
  readonly text: string;
}

export async function openPair(family: string, change?: (json: TokenizerJson) => object): Promise<Pair> {
  const file = readFileSync(await FAMILIES[family].path(), "utf8");
  const json = change && JSON.parse(file);
  const text = change ? JSON.stringify({ ...json, ...change(json) }) : file;
  return { ours: Tokenizer.fromJSON(text), peer: PeerTokenizer.fromString(text), text };
}

/** A number that depends on every id and its place. */
export function digest(ids: ArrayLike<number>): number {
  let sum = 0;
  for (let at = 0; at < ids.length; at++) sum = (31 * sum + ids[at]) | 0;
  return sum;
}

/** Times one call beside another on the same input. Each answer of the first must be that of the second. */
export function agreeing<Input>(
  inputOf: (size: number) => Input,
  ours: (input: Input) => unknown,
  other: (input: Input) => unknown,
  name = PEER,
): Pick<Sweep, "prepare" | "beside"> {
  const prepare: Prepare = async (size) => {
    const input = inputOf(size);
    const expected = await other(input);
    return async () => assert.equal(await ours(input), expected);
  };
  const prepareOther: Prepare = (size) => {
    const input = inputOf(size);
    return () => other(input);
  };
  return { prepare, beside: { name, prepare: prepareOther } };
}
