// Requests to the ports of a real node, which inherits the memory cap. A dead node fails the request uncoded.
import { once } from "node:events";
import { connect } from "node:http2";
import { join } from "node:path";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { writeTinyDecoder } from "../../../../packages/text-models/test/generation/tiny-decoder.js";
import { writeTinyModel } from "../../../../packages/text-models/test/tiny-model.js";
import { inferenceService } from "../../../../packages/triton-bridge/src/protocol/index.js";
import { repositoryRoot } from "../../../support/paths.js";
import { startPollen } from "../../../support/pollen.js";
import { JSON_REQUEST, REQUEST, serializeGrpc, TYPED_GRPC_REQUEST } from "../kserve.js";
import { ofBytes, ofJson, type Targets } from "../target.js";

const folder = process.env.FUZZ_FOLDER as string;
const models = [
  join(repositoryRoot, "examples/models"),
  writeTinyModel(join(folder, "embedder")),
  writeTinyDecoder(join(folder, "talker"), { config: { max_position_embeddings: 64 } }),
];
const node = await startPollen([...models, "--threads", "1", "--cache-memory", "16"], {
  dataDir: join(folder, "data"),
  env: { HF_ASSETS_CACHE: folder },
});
const session = connect(`http://${node.grpc}`);

/** Triton answers 500 to a malformed body. On the other routes, that status is a fault. */
const post = (path: string) => async (body: Buffer) => {
  const response = await fetch(`http://${node.http}${path}`, { method: "POST", body });
  const text = await response.text();
  if (response.status === 500)
    throw path.startsWith("/v2") ? new PollenError("INTERNAL", text) : new Error(text);
  if (!response.ok) throw invalidArgument(text);
};

async function callGrpc(message: Buffer): Promise<void> {
  const headers = {
    ":method": "POST",
    ":path": inferenceService.ModelInfer.path,
    "content-type": "application/grpc",
    te: "trailers",
  };
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  const call = session.request(headers).end(Buffer.concat([prefix, message]));
  const reply: Record<string, string> = {};
  for (const event of ["response", "trailers"]) call.on(event, (fields) => Object.assign(reply, fields));
  await once(call.resume(), "close");
  if (reply["grpc-status"] === undefined) throw new Error("the call ended without a status");
  if (reply["grpc-status"] !== "0")
    throw new PollenError("INTERNAL", decodeURIComponent(reply["grpc-message"]));
}

const sampling = { max_tokens: 3, temperature: 0.5, top_p: 0.9, seed: 1, n: 1, stop: ["x"] };

export const targets: Targets = {
  infer: ofJson([JSON_REQUEST], post("/v2/models/add_sub/infer")),
  ModelInfer: ofBytes([serializeGrpc(REQUEST), TYPED_GRPC_REQUEST], callGrpc),
  generate: ofJson(
    [{ a: [1, 2], b: [3, 4], parameters: { priority: 1 } }],
    post("/v2/models/add_sub/generate"),
  ),
  embeddings: ofJson(
    [["a bee", "b"], [[5, 6]]].map((input) => ({
      model: "embedder",
      input,
      dimensions: 8,
      encoding_format: "base64",
    })),
    post("/v1/embeddings"),
  ),
  chat: ofJson(
    [{ model: "talker", messages: [{ role: "user", content: [{ type: "text", text: "hi" }] }], ...sampling }],
    post("/v1/chat/completions"),
  ),
};
