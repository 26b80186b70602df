import { checkLimit } from "@pollen-ml/core";
import { MAX_TOKEN_ID } from "../limits.js";
import { withRoom } from "../text/arrays.js";
import { StringList } from "../text/string-list.js";
import {
  CLOSE_LIST,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  type JsonCursor,
  OPEN_LIST,
  OPEN_OBJECT,
} from "./json-cursor.js";
import { readId, readScore } from "./json-number.js";

const SPACE = 0x20;
const HASH = 0x23;

export interface VocabTable {
  readonly tokens: StringList;
  /** The id of each token. */
  readonly ids: Int32Array;
  /** Present in a Unigram vocabulary. */
  readonly scores?: Float64Array;
}

/** No string is longer than its JSON, and memory that is never written costs nothing. */
const listFor = (cursor: JsonCursor) => new StringList(cursor.bytes.length - cursor.at);

/** Reads `{ token: id, … }` or `[[token, score], …]`. */
export function readVocab(cursor: JsonCursor): VocabTable {
  return cursor.peek() === OPEN_LIST ? readScoredTokens(cursor) : readTokenIds(cursor);
}

function readTokenIds(cursor: JsonCursor): VocabTable {
  const tokens = listFor(cursor);
  let ids = new Int32Array(1024);
  for (let more = cursor.open(OPEN_OBJECT, CLOSE_OBJECT); more; more = cursor.more(CLOSE_OBJECT)) {
    cursor.stringInto(tokens);
    cursor.expect(COLON);
    const id = readId(cursor);
    checkLimit(cursor.field, id, MAX_TOKEN_ID);
    ids = withRoom(ids, tokens.count);
    ids[tokens.count - 1] = id;
  }
  return { tokens, ids };
}

function readScoredTokens(cursor: JsonCursor): VocabTable {
  const tokens = listFor(cursor);
  let scores = new Float64Array(1024);
  for (let more = cursor.open(OPEN_LIST, CLOSE_LIST); more; more = cursor.more(CLOSE_LIST)) {
    cursor.expect(OPEN_LIST);
    cursor.stringInto(tokens);
    cursor.expect(COMMA);
    scores = withRoom(scores, tokens.count);
    scores[tokens.count - 1] = readScore(cursor);
    cursor.expect(CLOSE_LIST);
  }
  const ids = new Int32Array(tokens.count);
  for (let id = 0; id < ids.length; id++) ids[id] = id;
  return { tokens, ids, scores: scores.subarray(0, tokens.count) };
}

/** Reads `["a b", …]` or `[["a", "b"], …]` into a list that has the two halves of each merge in turn. */
export function readMerges(cursor: JsonCursor): StringList {
  const halves = listFor(cursor);
  for (let more = cursor.open(OPEN_LIST, CLOSE_LIST); more; more = cursor.more(CLOSE_LIST)) {
    const isPair = cursor.take(OPEN_LIST);
    cursor.stringInto(halves);
    if (isPair) {
      cursor.expect(COMMA);
      cursor.stringInto(halves);
      cursor.expect(CLOSE_LIST);
    } else if (isVersionLine(halves)) halves.count--;
    else if (!splitLast(halves)) {
      throw cursor.error(`two tokens with one space between them in merge ${halves.count >> 1},`);
    }
  }
  return halves;
}

function isVersionLine(list: StringList): boolean {
  return list.bytes[list.starts[list.count - 1]] === HASH && list.get(list.count - 1).startsWith("#version");
}

/** Turns the last string into the two on either side of its only space. */
function splitLast(list: StringList): boolean {
  const { bytes, starts, byteLength: end } = list;
  let space = starts[list.count - 1];
  while (space < end && bytes[space] !== SPACE) space++;
  if (space === end) return false;
  for (let at = space + 1; at < end; at++) {
    if (bytes[at] === SPACE) return false;
    bytes[at - 1] = bytes[at];
  }
  starts[list.count] = space;
  list.close(end - 1);
  return true;
}
