import type { FixedDType } from "../dtype.js";
import { Compression } from "./messages.js";

/** A Python tuple, where an array would arrive as a list. */
export class Tuple {
  constructor(readonly items: readonly unknown[]) {}
}

/** A number that must reach Python as a float even when it is whole. It is read back as a plain number. */
export class Float {
  constructor(readonly value: number) {}
}

export interface DictionaryEntry {
  readonly subkey: unknown;
  readonly value: Uint8Array;
  readonly expirationTime: number;
}

/** hivemind's `DictionaryDHTValue`: the subkeys of one DHT key, each with its own expiry. */
export class DictionaryDHTValue {
  constructor(readonly entries: readonly DictionaryEntry[]) {}
}

export interface BatchTensorDescriptorInit {
  /** Without the batch dimension. */
  readonly shape: readonly number[];
  /** Absent when the Python side left it open, which means FP32. */
  readonly dtype?: FixedDType;
  readonly compression?: Compression;
  readonly requiresGrad?: boolean;
}

/** One input or output in an expert's schema: a tensor whose first dimension is the batch. */
export class BatchTensorDescriptor {
  readonly shape: readonly number[];
  readonly dtype: FixedDType;
  readonly compression: Compression;
  readonly requiresGrad: boolean;

  constructor(init: BatchTensorDescriptorInit) {
    this.shape = init.shape;
    this.dtype = init.dtype ?? "FP32";
    this.compression = init.compression ?? Compression.NONE;
    this.requiresGrad = init.requiresGrad ?? false;
  }
}
