import { invalidArgument } from "@pollen-ml/core";

/** Ids in any list, such as the data of an int64 tensor. */
export type Ids = ArrayLike<number> | ArrayLike<bigint>;

export function toNumbers(ids: Ids): ArrayLike<number> {
  if (typeof ids !== "object" || typeof ids?.length !== "number")
    throw invalidArgument("ids must be a list of numbers");
  return ids.length > 0 && typeof ids[0] === "bigint"
    ? Array.from(ids as ArrayLike<bigint>, Number)
    : (ids as ArrayLike<number>);
}
