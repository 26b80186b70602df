import { createHash } from "node:crypto";
import { type Model, onnxFingerprint } from "@pollen-ml/model-runtime";
import { TextModel } from "@pollen-ml/text-models";

/** A text model's answers depend on its tokenizer and its pooling as much as on its weights. */
export async function fingerprintOf(model: Model): Promise<string | undefined> {
  if (!(model instanceof TextModel)) return model.fingerprint?.();
  const { notices, ...description } = model.description;
  const settings = JSON.stringify([description, model.encoder.tokenizer], (_, value) =>
    value instanceof Map ? [...value] : value,
  );
  return createHash("sha256")
    .update(await onnxFingerprint(model.graphPath)())
    .update(settings)
    .digest("hex");
}
