import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { invalidArgument, messageOf } from "@pollen-ml/core";
import { findNode } from "../cli/running-node.js";
import type { ChatOptions } from "../commands/chat.js";
import { complete } from "./completion.js";

/** All but tabs and line breaks. A model's answer must not drive the terminal. */
const CONTROL_CHARACTERS = /[^\P{Cc}\t\n]/gu;

/** Answers one message, or holds a conversation when standard input is a terminal. */
export async function chat(words: readonly string[], options: ChatOptions): Promise<void> {
  const node = findNode(options);
  const { model, temperature, maxTokens, seed, system, json } = options;
  const history = system === undefined ? [] : [{ role: "system", content: system }];
  const show = (text: string) =>
    json || process.stdout.write(process.stdout.isTTY ? text.replace(CONTROL_CHARACTERS, "") : text);

  async function ask(content: string, signal: AbortSignal): Promise<void> {
    const question = { role: "user", content };
    const request = { model, temperature, max_tokens: maxTokens, seed, messages: [...history, question] };
    const completion = await complete(node, request, show, signal);
    history.push(question, { role: "assistant", content: completion.content });
    console.log(json ? JSON.stringify(completion) : "");
    if (!json && completion.finish_reason === "length")
      console.error("warning: the answer was cut at its token limit");
  }

  if (words.length === 0 && process.stdin.isTTY) return converse(ask);
  const message = words.length === 0 || words.join() === "-" ? await readInput() : words.join(" ");
  if (!message.trim()) throw invalidArgument("the message is empty");
  await ask(message, new AbortController().signal);
}

async function readInput(): Promise<string> {
  const bytes = await buffer(process.stdin);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replaceAll("\r\n", "\n").trimEnd();
  } catch (cause) {
    throw invalidArgument("standard input is not UTF-8 text", { cause });
  }
}

async function converse(ask: (message: string, signal: AbortSignal) => Promise<void>): Promise<void> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt: "> " });
  let answering: AbortController | undefined;
  let isOpen = true;
  lines.on("SIGINT", () => (answering ? answering.abort() : lines.close()));
  lines.on("close", () => {
    isOpen = false;
  });
  console.error("Ctrl-C stops an answer, and Ctrl-D leaves.");
  lines.prompt();
  for await (const line of lines) {
    answering = new AbortController();
    const { signal } = answering;
    if (line.trim())
      await ask(line, signal).catch((error) =>
        console.error(signal.aborted ? "" : `\nerror: ${messageOf(error)}`),
      );
    answering = undefined;
    if (isOpen) lines.prompt();
  }
}
