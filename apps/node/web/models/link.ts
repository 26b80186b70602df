/** The same path names a model's page and, under `pollen`, its data. */
export const modelPath = (name: string, version: string) =>
  `/models/${encodeURIComponent(name)}/${encodeURIComponent(version)}`;
