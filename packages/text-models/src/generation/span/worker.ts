import { answerCalls, toPortable } from "@pollen-ml/model-runtime";
import { Engine } from "./engine.js";
import type { SpanCall, SpanReply } from "./messages.js";
import { runAhead } from "./run-ahead.js";

let engine: Engine;

answerCalls<SpanCall>(async (call, transfer): Promise<SpanReply> => {
  if (call[0] === "step") {
    const outputs = (await runAhead(engine, call[1], call[2])).map((tensors) =>
      toPortable(tensors, transfer, true),
    );
    return [engine.cache.usage, outputs];
  }
  if (call[0] === "load") engine = await Engine.load(call[1]);
  else if (call[0] === "close") engine.cache.close(call[1]);
  else if (call[0] === "expire") engine.cache.closeIdle(call[1]);
  else await engine.release();
  return [engine.cache.usage];
});
