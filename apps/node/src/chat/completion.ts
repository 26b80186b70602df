import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { messageOf, PollenError } from "@pollen-ml/core";
import { type Endpoint, requestNode } from "../cli/running-node.js";

export interface Completion {
  content: string;
  finish_reason?: string;
  usage?: object;
}

const DATA_PREFIX = "data: ";

/** Asks a node for a chat completion, and passes on its text as it comes. */
export async function complete(
  node: Endpoint,
  request: object,
  onText: (text: string) => void,
  signal: AbortSignal,
): Promise<Completion> {
  const body = { ...request, stream: true, stream_options: { include_usage: true } };
  const response = await requestNode(node, "/v1/chat/completions", body, signal);
  const completion: Completion = { content: "" };
  for await (const line of linesOf(response)) {
    if (!line.startsWith(DATA_PREFIX)) continue;
    const data = line.slice(DATA_PREFIX.length);
    if (data === "[DONE]") return completion;
    const { error, usage, choices: [choice] = [] } = JSON.parse(data);
    if (error) throw new PollenError("UNAVAILABLE", error.message);
    completion.usage ??= usage;
    if (!choice) continue;
    completion.finish_reason ??= choice.finish_reason ?? undefined;
    completion.content += choice.delta.content;
    onText(choice.delta.content);
  }
  throw new PollenError("UNAVAILABLE", "the node stopped in mid-answer");
}

async function* linesOf({ body }: Response): AsyncIterable<string> {
  try {
    yield* createInterface({ input: Readable.from(body ?? []) });
  } catch (cause) {
    throw new PollenError("UNAVAILABLE", `the node stopped in mid-answer: ${messageOf(cause)}`, { cause });
  }
}
