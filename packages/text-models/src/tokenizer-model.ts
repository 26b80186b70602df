import { createHash } from "node:crypto";
import { invalidArgument, messageOf, PollenError, validate } from "@pollen-ml/core";
import {
  BaseModel,
  type InferRequest,
  type InferResponse,
  type Model,
  type ModelInfo,
  rowCount,
  type TensorInfo,
} from "@pollen-ml/model-runtime";
import { fromValues, type Tensor, toValues } from "@pollen-ml/tensor-serialization";
import type { BatchTensors, EncodeOptions, Tokenizer } from "@pollen-ml/tokenizers";
import { z } from "zod";
import { openModelFiles, readOptionalJson } from "./files/model-files.js";
import { hasTokenizer, loadTokenizer } from "./files/tokenizer.js";
import { MAX_TEXTS } from "./model/text-model.js";

export interface TokenizerModelOptions
  extends Partial<Pick<ModelInfo, "version" | "inputs" | "outputs" | "maxBatchSize">> {
  readonly name: string;
  /** Holds `tokenizer.json`, or the older vocabulary files. */
  readonly folder: string;
  /** `max_length`, `padding` and `add_special_tokens`, as text. */
  readonly parameters?: Readonly<Record<string, string>>;
}

const OUTPUTS = ["input_ids", "attention_mask", "token_type_ids"];
/** transformers writes 1e30 for a model that has no limit. */
const MAX_STATED_LENGTH = 1e7;
/** The three outputs then take 400 MB. */
const MAX_PADDED_TOKENS = 2 ** 24;

const Parameters = z.strictObject({
  max_length: z.coerce.number().int().min(1).max(MAX_STATED_LENGTH).optional(),
  padding: z.enum(["longest", "max_length"]).default("longest"),
  add_special_tokens: z.stringbool().default(true),
});

/** Turns texts, or pairs of them, into the padded inputs of a transformer. It is meant as a step of an ensemble. */
export async function loadTokenizerModel(options: TokenizerModelOptions): Promise<Model> {
  const info = describe(options);
  const settings = validate(Parameters, options.parameters ?? {}, `the parameters of '${info.name}'`);
  const files = await openModelFiles(options.folder);
  if (!hasTokenizer(files))
    throw new PollenError("NOT_FOUND", `${options.folder} has no tokenizer.json or vocab.txt`);
  const config = await readOptionalJson(
    files,
    "tokenizer_config.json",
    z.object({ model_max_length: z.number().optional() }),
  );
  const stated = config?.model_max_length ?? Infinity;
  const maxLength = settings.max_length ?? (stated <= MAX_STATED_LENGTH ? stated : undefined);
  if (settings.padding === "max_length" && !maxLength)
    throw invalidArgument("padding to max_length needs the parameter max_length");
  return new TokenizerModel(info, await loadTokenizer(files), {
    addSpecialTokens: settings.add_special_tokens,
    truncation: maxLength ? { maxLength } : null,
    padding: settings.padding === "max_length" ? { length: maxLength } : {},
  });
}

function describe({
  name,
  version = "1",
  maxBatchSize = MAX_TEXTS,
  inputs = [],
  outputs = [],
}: TokenizerModelOptions): ModelInfo {
  if (inputs.length > 2 || inputs.some(({ dtype }) => dtype !== "BYTES") || inputs[0]?.optional) {
    throw invalidArgument("a tokenizer takes one TYPE_STRING input, or two for pairs");
  }
  const isKnown = ({ name, dtype, shape }: TensorInfo) =>
    OUTPUTS.includes(name) && /^INT(32|64)$/.test(dtype) && shape.length === 2;
  if (!outputs.every(isKnown)) {
    throw invalidArgument(
      `a tokenizer's outputs are among [${OUTPUTS}], as TYPE_INT64 or TYPE_INT32 of [texts, tokens]`,
    );
  }
  return {
    name,
    version,
    platform: "tokenizer",
    maxBatchSize,
    inputs:
      inputs.length > 0
        ? inputs
        : [{ name: "text", dtype: "BYTES", shape: maxBatchSize > 0 ? [-1, 1] : [-1] }],
    outputs:
      outputs.length > 0
        ? outputs
        : OUTPUTS.map((output) => ({ name: output, dtype: "INT64", shape: [-1, -1] })),
  };
}

class TokenizerModel extends BaseModel {
  readonly #tokenizer: Tokenizer;
  readonly #options: EncodeOptions;

  constructor(info: ModelInfo, tokenizer: Tokenizer, options: EncodeOptions) {
    super(info);
    this.#tokenizer = tokenizer;
    this.#options = options;
  }

  async fingerprint(): Promise<string> {
    return createHash("sha256")
      .update(JSON.stringify(this.#options))
      .update(this.#tokenizer.toString())
      .digest("hex");
  }

  protected async execute(request: InferRequest): Promise<InferResponse> {
    const [texts, pairs] = this.info.inputs.map(
      ({ name }) => request.inputs[name] && readTexts(name, request.inputs[name]),
    );
    const rows =
      this.info.maxBatchSize > 0 ? rowCount(this.info, request) : Math.min(texts.length, MAX_TEXTS);
    if (texts.length !== rows || (pairs && pairs.length !== rows)) {
      throw invalidArgument(
        `model '${this.info.name}' takes one text in each row of each input, and up to ${MAX_TEXTS} rows`,
      );
    }
    // No token is shorter than a byte, and every row is padded to the longest.
    const longest = Math.max(0, ...texts.map((text, row) => Buffer.byteLength(text + (pairs?.[row] ?? ""))));
    if (rows * Math.min(longest, this.#options.truncation?.maxLength ?? Infinity) > MAX_PADDED_TOKENS) {
      throw new PollenError(
        "LIMIT_EXCEEDED",
        `the texts could pad to over ${MAX_PADDED_TOKENS} tokens; set max_length or send fewer`,
      );
    }
    const inputs = pairs ? texts.map((text, row) => [text, pairs[row]] as const) : texts;
    const encoded = await this.#tokenizer.encodeTensors(inputs, { ...this.#options, signal: request.signal });
    const outputs: Record<string, Tensor> = {};
    for (const { name, dtype } of this.info.outputs) {
      const tensor = encoded[name as keyof BatchTensors];
      outputs[name] =
        dtype === "INT64" ? tensor : fromValues(dtype, tensor.shape, Array.from(tensor.data, Number));
    }
    return { outputs };
  }

  protected override release(): Promise<void> {
    return this.#tokenizer.close();
  }
}

function readTexts(name: string, tensor: Tensor): string[] {
  try {
    return toValues(tensor) as string[];
  } catch (cause) {
    throw invalidArgument(`input '${name}': ${messageOf(cause)}`, { cause });
  }
}
