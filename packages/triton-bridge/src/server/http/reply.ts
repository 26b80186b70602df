import type { OutgoingHttpHeaders } from "node:http";
import { promisify } from "node:util";
import { constants, deflate, gzip } from "node:zlib";
import type { FastifyReply } from "fastify";
import Negotiator from "negotiator";
import { HEADER_LENGTH, type HttpBody } from "../../protocol/index.js";

const COMPRESSORS = { gzip: promisify(gzip), deflate: promisify(deflate) };
type Encoding = keyof typeof COMPRESSORS;

/** The compression that the caller accepts, if any. */
export function acceptedEncoding({ request }: FastifyReply): Encoding | undefined {
  if (request.raw.headers["accept-encoding"] === undefined) return undefined;
  return new Negotiator(request.raw).encoding(["gzip", "deflate"]) as Encoding | undefined;
}

export async function compress(body: HttpBody, encoding: Encoding): Promise<HttpBody> {
  // Tensors barely compress, so more effort would only add latency.
  const bytes = await COMPRESSORS[encoding](Buffer.concat(body.chunks), { level: constants.Z_BEST_SPEED });
  return { chunks: [bytes], byteLength: bytes.length, headerLength: body.headerLength };
}

/** Writes straight to the socket, since fastify would need the tensors copied into one buffer. */
export function sendBody(reply: FastifyReply, body: HttpBody, encoding?: Encoding): void {
  const headers = reply.getHeaders() as OutgoingHttpHeaders;
  headers["content-type"] = body.headerLength === undefined ? "application/json" : "application/octet-stream";
  headers["content-length"] = body.byteLength;
  if (body.headerLength !== undefined) headers[HEADER_LENGTH] = body.headerLength;
  if (encoding) headers["content-encoding"] = encoding;

  const { chunks } = body;
  const response = reply.hijack().raw.writeHead(200, headers);
  for (let index = 0; index < chunks.length - 1; index++) response.write(chunks[index]);
  response.end(chunks[chunks.length - 1]);
}
