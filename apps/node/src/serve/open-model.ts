import { PollenError } from "@pollen-ml/core";
import { loadOnnxModel, type Model } from "@pollen-ml/model-runtime";
import { detectTask, downloadOnnx, loadTextModels, openModelFiles } from "@pollen-ml/text-models";
import { downloadProgress } from "../cli/download-progress.js";
import type { SourceContext } from "./sources.js";

export const ONNX_FILES = ["onnx/model.onnx", "model.onnx"];

/** A hub id or a model's folder: a text model where its files describe one, and otherwise its ONNX graph. */
export async function openModel(
  reference: string,
  context: SourceContext,
  signal?: AbortSignal,
): Promise<Model[]> {
  const { log, ...settings } = context;
  const { onProgress, stop } = downloadProgress((message) => log.info(message));
  try {
    const files = await openModelFiles(reference, { onProgress, signal });
    const onnx = ONNX_FILES.find((path) => files.has(path));
    const task = await detectTask(files);
    if (onnx ? task : files.has("config.json")) {
      try {
        if (task === "generation")
          return await (await import("../generation/open.js")).openLanguageModel(files, context, signal);
        const precision = settings.precision === "int4" ? "int8" : settings.precision;
        const models = await loadTextModels(files, { ...settings, precision, signal });
        for (const notice of models[0].description.notices) log.warn(notice);
        return models;
      } catch (error) {
        if (!onnx || !(error instanceof PollenError) || error.code !== "UNSUPPORTED") throw error;
        log.warn(`'${files.name}' takes tensors, not text: ${error.message}`);
      }
    }
    if (!onnx)
      throw new PollenError(
        "UNSUPPORTED",
        `${reference} has no ${ONNX_FILES.join(" or ")}; export it to ONNX`,
      );
    return [await loadOnnxModel(await downloadOnnx(files, onnx), { ...settings, name: files.name })];
  } finally {
    stop();
  }
}
