import { useHashLocation } from "wouter/use-hash-location";

/** The parts of the address after its section: `["a b", "1"]` at `#/models/a%20b/1`. */
export function usePathParts(): string[] {
  const parts = useHashLocation()[0].split("/").slice(2);
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return parts;
  }
}
