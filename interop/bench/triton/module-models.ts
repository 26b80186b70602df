import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatConfigText } from "@pollen-ml/triton-bridge";

/** Tensors of one dtype and of any length, for a config. */
export function vectors(dtype: string, ...names: string[]) {
  return names.map((name) => ({ name, data_type: `TYPE_${dtype}`, dims: [-1] }));
}

/** Writes a JavaScript model whose `inferFunc` has this source, or with none only a config. */
export function writeModel(repository: string, name: string, config: object, inferFunc?: string): void {
  mkdirSync(join(repository, name, "1"), { recursive: true });
  writeFileSync(join(repository, name, "config.pbtxt"), formatConfigText(config));
  if (!inferFunc) return;
  const source = `import { sample } from "@pollen-ml/triton-bridge";\nexport default ${inferFunc};\n`;
  writeFileSync(join(repository, name, "1/model.mjs"), source);
}

export async function post(address: string, path: string, json: object | string): Promise<Response> {
  const body = typeof json === "string" ? json : JSON.stringify(json);
  const headers = { "accept-encoding": "identity" };
  const response = await fetch(`http://${address}/v2/${path}`, { method: "POST", body, headers });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
