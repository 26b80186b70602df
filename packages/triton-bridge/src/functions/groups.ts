/** The positions of equal keys, in the order that each key first comes. */
export function groupIndices(keys: readonly string[]): number[][] {
  const groups = new Map<string, number[]>();
  keys.forEach((key, index) => {
    if (!groups.get(key)?.push(index)) groups.set(key, [index]);
  });
  return [...groups.values()];
}
