import { checkLimit, invalidArgument, messageOf, PollenError, validate } from "@pollen-ml/core";
import type { Tensors } from "@pollen-ml/model-runtime";
import { toValues } from "@pollen-ml/tensor-serialization";
import { z } from "zod";
import {
  contextExceeded,
  MAX_MESSAGES,
  MAX_STOP_CHARACTERS,
  MAX_STOP_STRINGS,
  Message,
} from "../contract.js";
import type { Language } from "./language.js";

/** Text with more than this for each token of context is refused without being tokenized. */
const MAX_BYTES_PER_TOKEN = 64;
const Messages = z.array(Message).min(1).max(MAX_MESSAGES);

/** The tokens of a request's prompt, in whichever form it came. */
export function readPrompt(
  { text_input, messages, input_ids }: Tensors,
  language: Language,
  contextLength: number,
): number[] {
  const [given, other] = [text_input, messages, input_ids].filter(Boolean);
  if (!given || other)
    throw invalidArgument("a request needs exactly one of text_input, messages and input_ids");
  const bytes = Array.isArray(given.data) ? given.data[0].length : given.data.byteLength;
  if (bytes > contextLength * MAX_BYTES_PER_TOKEN)
    throw contextExceeded(contextLength, `your prompt has ${bytes} bytes`);

  let tokens: ArrayLike<number>;
  if (text_input) tokens = language.tokenizer.encodeIds(String(toValues(text_input)[0]));
  else if (messages) tokens = encodeMessages(String(toValues(messages)[0]), language);
  else tokens = input_ids.data as Int32Array;
  if (tokens.length === 0) throw invalidArgument("the prompt is empty");
  return Array.from(tokens);
}

function encodeMessages(json: string, { template }: Language): number[] {
  if (!template)
    throw new PollenError("FAILED_PRECONDITION", "the model has no chat template; send it a plain prompt");
  let messages: unknown;
  try {
    messages = JSON.parse(json);
  } catch (cause) {
    throw invalidArgument(`'messages' is not JSON: ${messageOf(cause)}`, { cause });
  }
  return template.encode(validate(Messages, messages, "the messages"));
}

export function readStops({ stop }: Tensors): string[] {
  if (!stop) return [];
  checkLimit("'stop'", stop.data.length, {
    name: "MAX_STOP_STRINGS",
    max: MAX_STOP_STRINGS,
    unit: "strings",
  });
  const stops = toValues(stop).map(String).filter(Boolean);
  const limit = { name: "MAX_STOP_CHARACTERS", max: MAX_STOP_CHARACTERS, unit: "characters" };
  for (const { length } of stops) checkLimit("a stop string", length, limit);
  return stops;
}
