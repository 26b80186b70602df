import type { Random } from "../../support/random.js";

export type Mutator = (input: Buffer, random: Random) => Buffer;

const EDGES = [0, 1, 0x7f, 0x80, 0xff, 0x7fff, 0xffff, 2 ** 24, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1];
const NUMBERS = [...EDGES, -1, -2, 0.5, 2 ** 32, 2 ** 53, 1e30, 1e8, 2, 3];
const VALUES = [
  ...NUMBERS,
  null,
  true,
  false,
  "",
  "__proto__",
  "constructor",
  "\ud800",
  "(a*)*$",
  "é😀",
  [],
  {},
  [[]],
];

const replace = (input: Buffer, at: number, length: number, part: Uint8Array) =>
  Buffer.concat([input.subarray(0, at), part, input.subarray(at + length)]);

const BYTE_EDITS: ((input: Buffer, at: number, random: Random) => Buffer)[] = [
  (input, at, random) => replace(input, at, 1, Buffer.of(input[at] ^ (1 << random.below(8)))),
  (input, at, random) => replace(input, at, 1, Buffer.of(random.below(256))),
  (input, at, random) => replace(input, at, 0, Buffer.of(random.below(256))),
  (input, at, random) => replace(input, at, 1 + random.below(16), Buffer.of()),
  (input, at) => input.subarray(0, at),
  // A length field at the edge of its range, in either byte order, or as a varint.
  (input, at, random) => {
    const field = Buffer.alloc(4);
    field.writeUInt32LE(random.pick(EDGES));
    const part = field.subarray(0, random.pick([1, 2, 4]));
    return replace(input, at, part.length, random.below(2) ? part : part.reverse());
  },
  (input, at, random) => replace(input, at, 1, Buffer.of(...Array(2 + random.below(8)).fill(0xff), 0x07)),
  // A piece from elsewhere, and a piece repeated, which nests deeply if it opens something.
  (input, at, random) => replace(input, at, 0, input.subarray(random.below(input.length)).subarray(0, 32)),
  (input, at, random) => {
    const piece = input.subarray(at, at + 1 + random.below(8));
    return replace(input, at, 0, Buffer.concat(Array(random.pick([2, 100, 20_000])).fill(piece)));
  },
  // A number in a text.
  (input, _, random) => {
    const found = random.pick([...input.toString("latin1").matchAll(/\d+/g)]);
    return found
      ? replace(input, found.index, found[0].length, Buffer.from(`${random.pick(NUMBERS)}`))
      : input;
  },
];

export const mutateBytes: Mutator = (input, random) =>
  random.pick(BYTE_EDITS)(input, random.below(input.length), random);

type Place = [parent: Record<string, unknown>, key: string];

/** Each level counts about the same, so that a long vocabulary does not hide the fields beside it. */
function pickPlace(parent: Place[0], random: Random): Place {
  const key = random.pick(Object.keys(parent));
  const child = parent[key];
  const isBranch = typeof child === "object" && child !== null && Object.keys(child).length > 0;
  return isBranch && random.below(5) > 0 ? pickPlace(child as Place[0], random) : [parent, key];
}

/** Changes one value of a tree in place. */
function mutateTree(tree: Place[0], random: Random): void {
  const [parent, key] = pickPlace(tree, random);
  const [otherParent, otherKey] = pickPlace(tree, random);
  const similar = typeof parent[key] === "number" ? NUMBERS : VALUES;
  const choices = [
    random.pick(similar),
    random.pick(VALUES),
    otherParent[otherKey],
    [parent[key]],
    undefined,
  ];
  parent[key] = structuredClone(random.pick(choices));
}

/** Mostly keeps the text JSON, to get past the first check. */
export const mutateJson: Mutator = (input, random) => {
  if (random.below(5) === 0) return mutateBytes(input, random);
  try {
    const root = { json: JSON.parse(input.toString()) };
    mutateTree(root, random);
    return Buffer.from(JSON.stringify(root.json) ?? "");
  } catch {
    return mutateBytes(input, random);
  }
};
