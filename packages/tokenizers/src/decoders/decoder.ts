/** One step from tokens back to text. The strings that the last step returns are joined. */
export interface Decoder {
  decode(tokens: string[]): string[];
  /** Set if the step treats each token on its own, so that its results can be kept by id. */
  readonly mapToken?: TokenMapper;
}

interface Place {
  readonly isFirst: boolean;
  readonly isLast: boolean;
}

export type TokenMapper = (token: string, place: Place) => string;

export function eachToken(mapToken: TokenMapper): Decoder {
  return {
    mapToken,
    decode: (tokens) =>
      tokens.map((token, index) =>
        mapToken(token, { isFirst: index === 0, isLast: index === tokens.length - 1 }),
      ),
  };
}

export const fuse: Decoder = { decode: (tokens) => [tokens.join("")] };

/** Like `replaceAll`, but `$` means nothing and an empty string is found between whole characters. */
export function replaceText(text: string, sought: string, replacement: string): string {
  return (sought === "" ? ["", ...text, ""] : text.split(sought)).join(replacement);
}
