import { type Mutator, mutateBytes, mutateJson } from "./mutate.js";

/** One parser. */
export interface Target {
  /** Valid inputs. */
  readonly samples: readonly Uint8Array[];
  readonly mutate: Mutator;
  /** Returns, or throws a `PollenError`. */
  parse(input: Buffer): unknown;
}

/** What a file in `targets` exports: its parsers, by name. */
export type Targets = Record<string, Target>;

export const ofBytes = (samples: readonly (Uint8Array | string)[], parse: Target["parse"]): Target => ({
  samples: samples.map((sample) => Buffer.from(sample)),
  mutate: mutateBytes,
  parse,
});

export const ofJson = (samples: readonly unknown[], parse: Target["parse"]): Target => ({
  samples: samples.map((sample) => Buffer.from(JSON.stringify(sample))),
  mutate: mutateJson,
  parse,
});
