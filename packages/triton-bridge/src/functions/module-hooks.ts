import type { InitializeHook, ResolveHook } from "node:module";

let parentURL: string;

export const initialize: InitializeHook<string> = (url) => {
  parentURL = url;
};

/** A repository has no `node_modules` of Pollen's, and its tensors must be the server's own class. */
export const resolve: ResolveHook = (specifier, context, next) =>
  next(specifier, specifier.startsWith("@pollen-ml/") ? { ...context, parentURL } : context);
