// The ceiling for a Node server: fastify and grpc-js hand AddSub's inputs back, with no model, queue or checks.
import { ServerCredentials } from "@grpc/grpc-js";
import { loadOnnxModel, ModelRegistry } from "@pollen-ml/model-runtime";
import fastify from "fastify";
import { HEADER_LENGTH, inferenceService } from "../../../packages/triton-bridge/dist/protocol/index.js";
import { Control } from "../../../packages/triton-bridge/dist/server/control.js";
import { controlHandlers } from "../../../packages/triton-bridge/dist/server/grpc/handlers.js";
import { createTensorServer } from "../../../packages/triton-bridge/dist/server/grpc/tensor-server.js";
import { ADD_SUB_FILE } from "./models.js";

const NAME = "add_sub";
const OUTPUTS = ["add", "sub"];

// The model is loaded only to answer perf_analyzer's questions about it.
const registry = new ModelRegistry();
await registry.add(await loadOnnxModel(ADD_SUB_FILE, { name: NAME }));
const control = new Control(registry, {});
// perf_analyzer gives up on a model whose statistics stand still.
setInterval(() => registry.get(NAME).statistics.success.add(1), 50);

const app = fastify({ bodyLimit: 2 ** 26 });
app.addContentTypeParser("*", { parseAs: "buffer" }, (_, body, done) => done(null, body));
app.get("/v2", () => control.serverMetadata());
app.get(`/v2/models/${NAME}`, () => control.modelMetadata(NAME));
app.get(`/v2/models/${NAME}/config`, () => control.modelConfig(NAME));
app.get("/v2/models/stats", () => control.statistics());
app.get(`/v2/models/${NAME}/stats`, () => control.statistics());
app.post<{ Body: Buffer }>(`/v2/models/${NAME}/infer`, ({ body, headers }, reply) => {
  const length = Number(headers[HEADER_LENGTH]);
  const { id, inputs } = JSON.parse(body.toString("utf8", 0, length));
  const outputs = inputs.map((input: object, index: number) => ({ ...input, name: OUTPUTS[index] }));
  const json = Buffer.from(JSON.stringify({ id, model_name: NAME, outputs }));
  reply.header(HEADER_LENGTH, json.length).send(Buffer.concat([json, body.subarray(length)]));
});
const http = new URL(await app.listen({ host: "127.0.0.1", port: 0 })).host;

const server = createTensorServer({ "grpc.enable_channelz": 0 });
server.addService(inferenceService, {
  ...controlHandlers(control),
  ModelInfer({ request }, respond) {
    const outputs = request.inputs.map(({ datatype, shape }, index) => ({
      name: OUTPUTS[index],
      datatype,
      shape,
    }));
    respond(null, {
      id: request.id,
      model_name: NAME,
      outputs,
      raw_output_contents: request.raw_input_contents,
    });
  },
});
server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, port) => {
  console.log(`echoing on ${http} and 127.0.0.1:${port}`);
});
