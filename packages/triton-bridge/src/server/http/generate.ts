import { once } from "node:events";
import type { OutgoingHttpHeaders } from "node:http";
import { invalidArgument, toPollenError } from "@pollen-ml/core";
import type { InferResponse, Model } from "@pollen-ml/model-runtime";
import type { FastifyReply } from "fastify";
import { encodeGenerateResponse } from "../../protocol/generate.js";
import type { WireRequest } from "../../protocol/index.js";

/** On these routes Triton reports a model's own failure as a bad request. */
async function* responsesOf(model: Model, request: WireRequest): AsyncIterable<InferResponse> {
  try {
    yield* model.stream(request);
  } catch (cause) {
    const error = toPollenError(cause);
    throw error.code === "INTERNAL" ? invalidArgument(error.message, { cause }) : error;
  }
}

/** Answers with the model's only response. A decoupled model may be called so if it gives exactly one. */
export async function generate(model: Model, request: WireRequest, reply: FastifyReply): Promise<string> {
  const responses: InferResponse[] = [];
  for await (const response of responsesOf(model, request)) if (responses.push(response) > 1) break;
  if (responses.length !== 1) {
    const count = responses.length === 0 ? "none" : "several";
    throw invalidArgument(
      `generate expects one response, but model '${model.info.name}' gave ${count}; use generate_stream`,
    );
  }
  reply.type("application/json");
  return encodeGenerateResponse(model.info, request, responses[0]);
}

/** Sends each response as a server-sent event. A failure before the first has its status, and a later one is an event. */
export async function generateStream(model: Model, request: WireRequest, reply: FastifyReply): Promise<void> {
  const { raw } = reply;
  function begin(): void {
    if (raw.headersSent) return;
    reply.type("text/event-stream; charset=utf-8").header("cache-control", "no-cache").hijack();
    raw.writeHead(200, reply.getHeaders() as OutgoingHttpHeaders);
  }
  try {
    for await (const response of responsesOf(model, request)) {
      const event = `data: ${encodeGenerateResponse(model.info, request, response)}\n\n`;
      begin();
      if (!raw.write(event)) await once(raw, "drain", { signal: request.signal });
    }
  } catch (error) {
    if (!raw.headersSent) throw error;
    raw.write(`data: ${JSON.stringify({ error: toPollenError(error).message })}\n\n`);
  }
  begin();
  raw.end();
}
