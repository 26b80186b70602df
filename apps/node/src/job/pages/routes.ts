import type { ModelRegistry } from "@pollen-ml/model-runtime";
import { callerSignal } from "@pollen-ml/triton-bridge/server";
import type { FastifyPluginAsync } from "fastify";
import { type NodeStatus, STATUS_PATH } from "../../status/report.js";
import type { ModelReport, TrialFields } from "./api.js";
import { LoadHistory, SAMPLE_INTERVAL_MS } from "./load-history.js";

const MODEL_PATH = "/pollen/models/:name/:version";
const trialSchema = { body: { type: "object", additionalProperties: { type: "string" } } };

interface ModelRoute {
  Params: { name: string; version: string };
}

/** What the pages of the models, the swarm and the dust read. */
export function pageRoutes(registry: ModelRegistry, status: () => Promise<NodeStatus>): FastifyPluginAsync {
  return async (app) => {
    const history = new LoadHistory();
    const timer = setInterval(() => history.record(registry.models()), SAMPLE_INTERVAL_MS).unref();
    app.addHook("onClose", async () => clearInterval(timer));

    app.get(STATUS_PATH, status);
    app.get<ModelRoute>(MODEL_PATH, async ({ params }): Promise<ModelReport> => {
      const model = registry.get(params.name, params.version);
      return { info: model.info, load: history.samplesOf(model) };
    });
    app.post<ModelRoute & { Body: TrialFields }>(MODEL_PATH, { schema: trialSchema }, async (request) => {
      const { tryModel } = await import("./trial.js");
      const model = registry.get(request.params.name, request.params.version);
      return tryModel(model, request.body, callerSignal(request.raw));
    });
  };
}
