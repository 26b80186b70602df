import { concatenate, split, type Tensor } from "@pollen-ml/tensor-serialization";

/** The rows that have gone into one layer, from which a lost span's cache can be rebuilt. */
export class History {
  length = 0;
  readonly #parts: { readonly start: number; readonly rows: Tensor }[] = [];

  /** Forgets the rows from `position` on. */
  rewind(position: number): void {
    while (this.length > position) {
      const { start, rows } = this.#parts.pop() as { start: number; rows: Tensor };
      this.length = start;
      if (start < position) this.write(start, slice(rows, 0, position - start));
    }
  }

  write(position: number, rows: Tensor): void {
    this.rewind(position);
    this.#parts.push({ start: position, rows });
    this.length = position + rows.shape[0];
  }

  /** Where the writes that reach past `position` ended. */
  endsAfter(position: number): number[] {
    return this.#parts.map(({ start, rows }) => start + rows.shape[0]).filter((end) => end > position);
  }

  read(from: number, to: number): Tensor {
    const overlapping = this.#parts.filter(({ start, rows }) => start < to && start + rows.shape[0] > from);
    return concatenate(overlapping.map(({ start, rows }) => slice(rows, from - start, to - start)));
  }
}

function slice(rows: Tensor, from: number, to: number): Tensor {
  const [count] = rows.shape;
  const [first, end] = [Math.max(0, from), Math.min(count, to)];
  return split(rows, [first, end - first, count - end])[1];
}
