import { invalidArgument } from "@pollen-ml/core";

export interface ModelId {
  /** `owner/name`, or a bare name for the oldest models. */
  readonly id: string;
  /** A branch, tag or commit. */
  readonly revision: string;
  /** The last part of the id. */
  readonly name: string;
}

const ID = /^(?:\w[\w.-]{0,95}\/)?(\w[\w.-]{0,95})$/;

/** A path that stays inside the folder that it is joined to, on every platform. */
export function isContainedPath(path: string): boolean {
  return (
    !/[\\\0]/.test(path) && path.split("/").every((part) => part !== "" && part !== "." && part !== "..")
  );
}

function tryParse(reference: string): ModelId | undefined {
  const at = reference.indexOf("@");
  const id = at < 0 ? reference : reference.slice(0, at);
  const revision = at < 0 ? "main" : reference.slice(at + 1);
  const name = ID.exec(id)?.[1];
  // The cache writes "/" as "--", so the hub forbids that in ids.
  return name && !/--|\.\./.test(id) && isContainedPath(revision) ? { id, revision, name } : undefined;
}

export function isModelId(reference: string): boolean {
  return tryParse(reference) !== undefined;
}

/** Reads `owner/name` or `owner/name@revision`. */
export function parseModelId(reference: string): ModelId {
  const parsed = tryParse(reference);
  if (!parsed)
    throw invalidArgument(`'${reference}' is not a hub id such as owner/name or owner/name@revision`);
  return parsed;
}
