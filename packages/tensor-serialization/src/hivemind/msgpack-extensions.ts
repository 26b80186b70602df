import { invalidArgument } from "@pollen-ml/core";
import { fromTorchDtype, toTorchDtype } from "./dtypes.js";
import { Compression } from "./messages.js";
import { BatchTensorDescriptor, DictionaryDHTValue, Float, Tuple } from "./msgpack-types.js";

/** One of hivemind's extension types. Each holds nested msgpack, its `content`. */
export interface Extension<T = unknown> {
  readonly code: number;
  readonly Class: new (...parameters: never[]) => T;
  toContent(value: T): unknown;
  fromContent(content: unknown): T;
}

function expect(condition: unknown, name: string): asserts condition {
  if (!condition) throw invalidArgument(`malformed ${name}`);
}

const tuple: Extension<Tuple> = {
  code: 0x40,
  Class: Tuple,
  toContent: ({ items }) => items,
  fromContent(content) {
    expect(Array.isArray(content), "tuple");
    return new Tuple(content);
  },
};

const dictionary: Extension<DictionaryDHTValue> = {
  code: 0x50,
  Class: DictionaryDHTValue,
  toContent({ entries }) {
    const latest = entries.reduce((time, entry) => Math.max(time, entry.expirationTime), -Infinity);
    const items = entries.map(({ subkey, value, expirationTime }) => [
      subkey,
      value,
      new Float(expirationTime),
    ]);
    const maxSize = Infinity;
    return [maxSize, new Float(latest), items];
  },
  fromContent(content) {
    expect(Array.isArray(content) && Array.isArray(content[2]), "DictionaryDHTValue");
    return new DictionaryDHTValue(
      content[2].map((item: unknown) => {
        expect(Array.isArray(item), "DictionaryDHTValue");
        const [subkey, value, expirationTime] = item;
        expect(value instanceof Uint8Array && typeof expirationTime === "number", "DictionaryDHTValue");
        return { subkey, value, expirationTime };
      }),
    );
  },
};

const descriptor: Extension<BatchTensorDescriptor> = {
  code: 0x51,
  Class: BatchTensorDescriptor,
  toContent: ({ shape, dtype, requiresGrad, compression }) => ({
    size: new Tuple([null, ...shape]),
    dtype: `torch.${toTorchDtype(dtype)}`,
    layout: "torch.strided",
    requires_grad: requiresGrad,
    pin_memory: false,
    compression,
    device_type: null,
    device_index: null,
  }),
  fromContent(content) {
    const { size, dtype, requires_grad, compression } = (content ?? {}) as Record<string, unknown>;
    expect(size instanceof Tuple && (dtype == null || typeof dtype === "string"), "BatchTensorDescriptor");
    const shape = size.items.slice(1) as number[];
    const known = Object.values(Compression).find((code) => code === (compression ?? Compression.NONE));
    expect(shape.every(Number.isSafeInteger) && known !== undefined, "BatchTensorDescriptor");
    return new BatchTensorDescriptor({
      shape,
      dtype: dtype ? fromTorchDtype(dtype) : undefined,
      compression: known,
      requiresGrad: requires_grad === true,
    });
  },
};

export const EXTENSIONS: readonly Extension[] = [tuple, dictionary, descriptor];
