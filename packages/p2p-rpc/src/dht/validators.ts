import type { CheckedRecord } from "./record-set.js";
import type { DhtRecord } from "./records.js";

/** Decides which records a node stores and believes. Every node of a DHT should have the same ones. */
export interface RecordValidator {
  /** A validator that throws refuses the record. */
  validate(record: DhtRecord): boolean | Promise<boolean>;
  /** The value to store for a record that this node writes, such as with a signature added. */
  sign?(record: DhtRecord): Uint8Array | Promise<Uint8Array>;
  /** The value without what `sign` added. */
  strip?(record: DhtRecord): Uint8Array;
  /** Who alone may write this record, if anyone. */
  ownerOf?(record: DhtRecord): string | undefined;
}

/** Each validator sees a record as those before it have stripped it, so signing runs in reverse. */
export class Validators {
  readonly #validators: readonly RecordValidator[];

  constructor(validators: readonly RecordValidator[]) {
    this.#validators = validators;
  }

  /** The owner that the record names. It is only a claim until `accepts` agrees. */
  withOwner(record: DhtRecord): CheckedRecord {
    for (const validator of this.#validators) {
      const owner = validator.ownerOf?.(record);
      if (owner !== undefined) return { ...record, owner };
    }
    return record;
  }

  async accepts(record: DhtRecord): Promise<boolean> {
    try {
      let current = record;
      for (const validator of this.#validators) {
        const verdict = validator.validate(current);
        if (verdict !== true && !(await verdict)) return false;
        current = stripped(validator, current);
      }
      return true;
    } catch {
      return false;
    }
  }

  async sign(record: DhtRecord): Promise<DhtRecord> {
    let current = record;
    for (const validator of this.#validators.toReversed()) {
      if (validator.sign) current = { ...current, value: await validator.sign(current) };
    }
    return current;
  }

  strip(record: DhtRecord): Uint8Array {
    return this.#validators.reduce((current, validator) => stripped(validator, current), record).value;
  }
}

function stripped(validator: RecordValidator, record: DhtRecord): DhtRecord {
  const value = validator.strip?.(record) ?? record.value;
  return value === record.value ? record : { ...record, value };
}
