/** The classes that the rules of UAX #29 tell apart. Those from `extend` on attach to the character before. */
export const Grapheme = {
  other: 0,
  control: 1,
  prepend: 2,
  regional: 3,
  pictograph: 4,
  consonant: 5,
  hangulL: 6,
  hangulV: 7,
  hangulT: 8,
  hangulLV: 9,
  hangulLVT: 10,
  extend: 11,
  linker: 12,
  joiner: 13,
  nonJoiner: 14,
  spacingMark: 15,
} as const;
