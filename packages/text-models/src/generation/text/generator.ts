import { randomInt } from "node:crypto";
import { PollenError, validate } from "@pollen-ml/core";
import { BaseModel, type InferRequest, type InferResponse, type Model } from "@pollen-ml/model-runtime";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { contextExceeded, type Ending, GenerationParameters, generatorInfo } from "../contract.js";
import type { DecoderConfig } from "../decoder/config.js";
import { checkTokens } from "../span/steps.js";
import { Answer } from "./answer.js";
import { Conversations } from "./conversations.js";
import type { Language } from "./language.js";
import { readPrompt, readStops } from "./prompt.js";
import { type Decoding, Session } from "./session.js";

export interface GeneratorParts {
  readonly name: string;
  readonly fingerprint: string;
  readonly config: DecoderConfig;
  language(): Promise<Language>;
  readonly decoder: Model;
  /** Whether the choice of tokens does not depend on how they are grouped into steps. */
  readonly isExact: boolean;
}

const MAX_ANSWERS = 128;

/** A language model as callers see it: a prompt goes in, and text streams out. */
export class Generator extends BaseModel {
  readonly #parts: GeneratorParts;
  readonly #conversations = new Conversations();

  constructor(parts: GeneratorParts) {
    super(generatorInfo(parts.name));
    this.#parts = parts;
  }

  async fingerprint(): Promise<string> {
    return this.#parts.fingerprint;
  }

  protected execute(): Promise<InferResponse> {
    throw new PollenError("UNSUPPORTED", `model '${this.info.name}' only streams`);
  }

  protected override async *executeStream(request: InferRequest): AsyncIterable<InferResponse> {
    if (this.statistics.inFlight > MAX_ANSWERS)
      throw new PollenError(
        "UNAVAILABLE",
        `'${this.info.name}' is writing ${MAX_ANSWERS} answers (MAX_ANSWERS)`,
      );
    const { decoder } = this.#parts;
    const language = await this.#parts.language();
    const parameters = validate(GenerationParameters, request.parameters ?? {}, "the parameters");
    const decoding = this.#plan(request, parameters, language);
    const { prompt } = decoding;
    const hasLogprobs = parameters.top_logprobs !== undefined;
    const stops = readStops(request.inputs);
    const answer = new Answer(language, { prompt, stops, ignoresEnd: parameters.ignore_eos, hasLogprobs });
    const respond = ({ text, logprobs }: ReturnType<Answer["take"]>, ending?: Ending): InferResponse => ({
      outputs: { text_output: fromValues("BYTES", [1], [text]) },
      parameters: hasLogprobs ? { ...ending, logprobs: JSON.stringify(logprobs) } : ending,
    });

    const owner = parameters.cache_key && `${request.caller} ${parameters.cache_key}`;
    const session =
      (owner && this.#conversations.resume(owner, prompt)) || new Session(decoder, request.caller);
    let isComplete = false;
    try {
      for await (const predictions of session.decode(decoding)) {
        for (const prediction of predictions) answer.add(prediction);
        if (answer.stopped) break;
        const piece = parameters.stream ? answer.take(false) : undefined;
        if (piece?.text) yield respond(piece);
      }
      isComplete = true;
    } finally {
      if (isComplete && owner) this.#conversations.keep(session, owner, prompt.length);
      else await session.close();
    }
    yield respond(answer.take(true), {
      finish_reason: answer.stopped ? "stop" : "length",
      prompt_tokens: prompt.length,
      completion_tokens: answer.tokenCount,
      cached_tokens: session.reused,
    });
  }

  protected override release(): Promise<void> {
    return this.#conversations.closeAll();
  }

  #plan(
    { inputs, priority, signal, bid = 0 }: InferRequest,
    parameters: GenerationParameters,
    language: Language,
  ): Decoding {
    const { config } = this.#parts;
    const { contextLength } = config;
    const prompt = readPrompt(inputs, language, contextLength);
    const { max_tokens: maxTokens = contextLength - prompt.length, top_logprobs } = parameters;
    if (prompt.length >= contextLength)
      throw contextExceeded(contextLength, `your prompt has ${prompt.length} tokens`);
    if (prompt.length + maxTokens > contextLength) {
      const parts = `${prompt.length} in the prompt, ${maxTokens} in the completion`;
      throw contextExceeded(contextLength, `you requested ${prompt.length + maxTokens} tokens (${parts})`);
    }
    checkTokens(prompt, config);
    const draft = parameters.draft ?? this.#parts.isExact;
    const sampling = {
      temperature: parameters.temperature ?? language.defaults.temperature,
      top_p: parameters.top_p ?? language.defaults.top_p,
      top_k: parameters.top_k ?? language.defaults.top_k,
      seed: parameters.seed ?? randomInt(2 ** 32),
      ...(top_logprobs !== undefined && { top_logprobs }),
    };
    return { prompt, maxTokens, sampling, draft, priority, signal, bid };
  }
}
