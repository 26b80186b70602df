import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadTextModels } from "../src/index.js";
import { writeTinyModel } from "./tiny-model.js";

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "text-models-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const tinyFolder = (settings) => writeTinyModel(join(scratch(), "tiny"), settings);

/** The text model and its tensor-level twin, stopped when the test ends. */
export async function loadBoth(folder, options) {
  const models = await loadTextModels(folder, { graphDirectory: join(folder, "../graphs"), ...options });
  onTestFinished(() => Promise.all(models.map((model) => model.stop())));
  return models;
}

export const load = async (folder, options) => (await loadBoth(folder, options))[0];

/** Matches a list of numbers, rounding aside. */
export const near = (numbers) => Array.from(numbers, (value) => expect.closeTo(value, 4));

export const modules = (...kinds) =>
  kinds.map((kind, index) => ({
    path: index ? `${index}_${kind}` : "",
    type: `sentence_transformers.models.${kind}`,
  }));
