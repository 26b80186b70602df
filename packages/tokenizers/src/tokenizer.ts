import { invalidArgument } from "@pollen-ml/core";
import type { HubOptions } from "@pollen-ml/hub";
import { platform } from "#platform";
import { type AddedToken, type AddedTokenInput, addedTokenFrom } from "./added-tokens/added-token.js";
import { BatchEncoder, type BatchOptions } from "./batch/batch-encoder.js";
import { toEncodings } from "./batch/rows.js";
import { type BatchTensors, toTensors } from "./batch/tensors.js";
import { type Definition, parseDefinition } from "./config/definition.js";
import { Fields } from "./config/fields.js";
import type { TokenizerJson } from "./config/types.js";
import { encode, encodeIds } from "./encoding/encode.js";
import type { Encoding } from "./encoding/encoding.js";
import {
  type EncodeOptions,
  type Input,
  paddingFrom,
  resolveOptions,
  type Settings,
  truncationFrom,
} from "./encoding/options.js";
import { type Padding, type PaddingOptions, paddingJson, readPaddingJson } from "./encoding/padding.js";
import {
  readTruncationJson,
  type Truncation,
  type TruncationOptions,
  truncationJson,
} from "./encoding/truncation.js";
import { normalizeString } from "./normalizers/normalizer.js";
import { DecodeStream } from "./pipeline/decode-stream.js";
import { type Ids, toNumbers } from "./pipeline/ids.js";
import { Pipeline } from "./pipeline/pipeline.js";
import type { CallOptions, DownloadOptions } from "./platform/platform.js";
import { countSpecialTokens } from "./post-processors/post-processor.js";
import { type BertWordPieceOptions, bertWordPiece } from "./presets/bert-word-piece.js";
import { type ByteLevelBpeOptions, byteLevelBpe } from "./presets/byte-level-bpe.js";
import { type CharBpeOptions, charBpe } from "./presets/char-bpe.js";
import { pretrained } from "./presets/pretrained.js";
import {
  type SentencePieceBpeOptions,
  type SentencePieceUnigramOptions,
  sentencePieceBpe,
  sentencePieceUnigram,
} from "./presets/sentence-piece.js";
import { readSource, type Source } from "./presets/source.js";
import { type TiktokenOptions, tiktoken } from "./presets/tiktoken.js";
import { toBytes } from "./text/utf8.js";
import { type Corpus, linesOf } from "./trainers/corpus.js";
import type { TrainOptions } from "./trainers/options.js";
import { train } from "./trainers/train.js";

export interface DecodeOptions {
  /** The default is true. */
  readonly skipSpecialTokens?: boolean;
}

/** Turns text into token ids and back, with the results of Hugging Face tokenizers. */
export class Tokenizer {
  #pipeline: Pipeline;
  #batches: BatchEncoder | undefined;
  #truncation: Truncation | null;
  #padding: Padding | null;

  private constructor(definition: Definition) {
    const fields = new Fields(definition.json, "");
    this.#pipeline = Pipeline.from(definition);
    this.#truncation = fields.has("truncation") ? readTruncationJson(fields.object("truncation")) : null;
    this.#padding = fields.has("padding") ? readPaddingJson(fields.object("padding")) : null;
  }

  /** From the contents of a `tokenizer.json`: its text, its bytes or the parsed object. */
  static fromJSON(json: string | Uint8Array | TokenizerJson): Tokenizer {
    if (json instanceof ArrayBuffer) return Tokenizer.fromJSON(new Uint8Array(json));
    if (json instanceof Uint8Array) return new Tokenizer(parseDefinition(new Uint8Array(json)));
    return new Tokenizer(parseDefinition(toBytes(typeof json === "string" ? json : JSON.stringify(json))));
  }

  /** From a `tokenizer.json` at a path or a URL. A URL is downloaded once. */
  static async fromFile(source: Source, options: DownloadOptions = {}): Promise<Tokenizer> {
    return new Tokenizer(parseDefinition(await readSource(source, options)));
  }

  /** From a model's folder, or from its hub id, such as `owner/name` or `owner/name@revision`. */
  static async fromPretrained(model: string, options: HubOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await pretrained(model, options));
  }

  static async fromTiktoken(ranks: Source, options: TiktokenOptions): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await tiktoken(ranks, options));
  }

  /** GPT-2 and RoBERTa. */
  static async byteLevelBpe(options: ByteLevelBpeOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await byteLevelBpe(options));
  }

  static async bertWordPiece(options: BertWordPieceOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await bertWordPiece(options));
  }

  /** OpenAI GPT. */
  static async charBpe(options: CharBpeOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await charBpe(options));
  }

  static async sentencePieceBpe(options: SentencePieceBpeOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await sentencePieceBpe(options));
  }

  /** ALBERT, and others of its kind. */
  static async sentencePieceUnigram(options: SentencePieceUnigramOptions = {}): Promise<Tokenizer> {
    return Tokenizer.fromJSON(await sentencePieceUnigram(options));
  }

  /** The same as `encode(input, options).ids`, and the fastest way to them. */
  encodeIds(input: Input, options: EncodeOptions = {}): Uint32Array {
    return encodeIds(input, this.#settings(options));
  }

  encode(input: Input, options: EncodeOptions = {}): Encoding {
    return encode(input, this.#settings(options));
  }

  /** Lets other events run as it goes, and shares a large batch with worker threads. */
  async encodeBatch(inputs: readonly Input[], options: BatchOptions = {}): Promise<Encoding[]> {
    const settings = this.#settings(options);
    return toEncodings(await this.#batchEncoder().encode(inputs, settings, options), settings);
  }

  /** A batch as the inputs of a model, padded to its longest row unless `padding` says more. */
  async encodeTensors(inputs: readonly Input[], options: BatchOptions = {}): Promise<BatchTensors> {
    const settings = this.#settings(options);
    const padding = settings.padding ?? (paddingFrom({}, this.#pipeline, this.#padding) as Padding);
    return toTensors(await this.#batchEncoder().encode(inputs, settings, options), padding);
  }

  /** Ids that the vocabulary does not have are left out. */
  decode(ids: Ids, options: DecodeOptions = {}): string {
    return this.#pipeline.toText.decode(toNumbers(ids), options.skipSpecialTokens ?? true);
  }

  decodeBatch(batch: readonly Ids[], options: DecodeOptions = {}): string[] {
    return batch.map((ids) => this.decode(ids, options));
  }

  /** For ids that arrive one by one. The text of `prompt` is not returned, but decides what follows it. */
  decodeStream(options: DecodeOptions & { readonly prompt?: Ids } = {}): DecodeStream {
    return new DecodeStream(this.#pipeline.toText, options.skipSpecialTokens ?? true, options.prompt ?? []);
  }

  /** The bytes that a token adds in the middle of a text. They need not be whole characters. */
  tokenBytes(id: number): Uint8Array | undefined {
    return this.#pipeline.toText.bytesOf(id);
  }

  tokenToId(token: string): number | undefined {
    return this.#pipeline.vocabulary.idOf(token);
  }

  idToToken(id: number): string | undefined {
    return this.#pipeline.vocabulary.tokenOf(id);
  }

  /** With the added tokens. */
  get vocabSize(): number {
    return this.#pipeline.vocabulary.size;
  }

  getVocab(): Map<string, number> {
    return this.#pipeline.vocabulary.toMap();
  }

  get addedTokens(): Map<number, AddedToken> {
    return new Map([...this.#pipeline.vocabulary.added].map(([id, { token }]) => [id, token]));
  }

  /** Returns the id of each token. One that the vocabulary has keeps its id. */
  addTokens(tokens: readonly AddedTokenInput[]): number[] {
    return this.#add(tokens.map((token) => addedTokenFrom(token, false)));
  }

  addSpecialTokens(tokens: readonly AddedTokenInput[]): number[] {
    return this.#add(tokens.map((token) => addedTokenFrom(token, true)));
  }

  /** How many tokens the post-processor adds. */
  numSpecialTokensToAdd(isPair = false): number {
    return countSpecialTokens(this.#pipeline.slots(isPair, true));
  }

  normalize(text: string): string {
    return normalizeString(this.#pipeline.stages.normalizers, text);
  }

  get truncation(): Truncation | null {
    return this.#truncation;
  }

  set truncation(options: TruncationOptions | null) {
    this.#truncation = truncationFrom(options);
  }

  get padding(): Padding | null {
    return this.#padding;
  }

  set padding(options: PaddingOptions | null) {
    this.#padding = paddingFrom(options, this.#pipeline, this.#padding);
  }

  /** A new tokenizer with the same stages, and a model of the same type that is learned from the texts. */
  async train(texts: Corpus, options: TrainOptions = {}): Promise<Tokenizer> {
    const trained = Tokenizer.fromJSON(await train(this.#pipeline, texts, options));
    trained.#truncation = this.#truncation;
    trained.padding = this.#padding && {
      ...this.#padding,
      padId: trained.tokenToId(this.#padding.padToken) ?? 0,
    };
    return trained;
  }

  /** Each line, with its ending, is one text. */
  trainFromFiles(paths: readonly string[], options: TrainOptions = {}): Promise<Tokenizer> {
    return this.train(linesOf(paths, options), options);
  }

  /** The text of a `tokenizer.json`. */
  toString(): string {
    return this.#pipeline.format({
      truncation: this.#truncation && truncationJson(this.#truncation),
      padding: this.#padding && paddingJson(this.#padding),
    });
  }

  toJSON(): TokenizerJson {
    return JSON.parse(this.toString());
  }

  async save(path: string, options: CallOptions = {}): Promise<void> {
    await platform.writeFile(path, this.toString(), options);
  }

  /** Stops the worker threads now, which also happens after ten idle seconds. The tokenizer stays usable. */
  async close(): Promise<void> {
    await this.#batches?.stop();
  }

  #settings(options: EncodeOptions): Settings {
    return resolveOptions(options, this.#pipeline, { truncation: this.#truncation, padding: this.#padding });
  }

  #batchEncoder(): BatchEncoder {
    this.#batches ??= new BatchEncoder(this.#pipeline);
    return this.#batches;
  }

  #add(tokens: AddedToken[]): number[] {
    if (tokens.some(({ content }) => content === "")) throw invalidArgument("an added token cannot be empty");
    this.#pipeline = new Pipeline(this.#pipeline.stages, tokens, this.#pipeline);
    void this.close();
    this.#batches = undefined;
    return tokens.map(({ content }) => this.tokenToId(content) as number);
  }
}
