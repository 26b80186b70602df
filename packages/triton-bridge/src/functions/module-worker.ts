import { register } from "node:module";
import { pathToFileURL } from "node:url";
import { invalidArgument } from "@pollen-ml/core";
import { answerCalls, fromPortable, type Outcome } from "@pollen-ml/model-runtime";
import { LocalInstance } from "./instance.js";
import {
  type ModuleCall,
  type ModuleDescription,
  type PortableRequest,
  packOutcomes,
} from "./module-messages.js";
import type { FunctionModel, InferFunc, ModelContext } from "./types.js";

interface ModelModule {
  readonly default?: InferFunc | (Omit<FunctionModel, "inferFunc"> & { readonly inferFunc: InferFunc });
  initialize?(context: ModelContext): unknown;
  finalize?(): unknown;
}

interface Stream {
  readonly outcomes: AsyncIterator<readonly (Outcome | undefined)[]>;
  readonly callers: readonly AbortController[];
}

const streams = new Map<number, Stream>();
let module: ModelModule;
let func: InferFunc;
let description: ModuleDescription;
let instance: LocalInstance;

async function importModule(path: string): Promise<ModuleDescription> {
  register("./module-hooks.js", import.meta.url, { data: import.meta.url });
  module = await import(pathToFileURL(path).href);
  const exported = module.default;
  if (typeof exported === "function") func = exported;
  else if (typeof exported?.inferFunc === "function") ({ inferFunc: func, ...description } = exported);
  else throw invalidArgument("its default export must be a function, or { inputs, outputs, inferFunc }");
  return description;
}

const unpack = (request: PortableRequest, signal?: AbortSignal) => ({
  ...request,
  inputs: fromPortable(request.inputs),
  signal,
});

answerCalls<ModuleCall>(async (call, transfer) => {
  switch (call[0]) {
    case "import":
      return importModule(call[1]);
    case "start":
      instance = new LocalInstance(func, call[1], description?.strict ?? true);
      return void (await module.initialize?.(call[1]));
    case "run":
      return packOutcomes(await instance.run(call[1].map((request) => unpack(request))), transfer);
    case "open": {
      const callers = call[2].map(() => new AbortController());
      const outcomes = instance.stream(
        call[2].map((request, index) => unpack(request, callers[index].signal)),
      );
      return void streams.set(call[1], { outcomes: outcomes[Symbol.asyncIterator](), callers });
    }
    case "next": {
      const step = await streams.get(call[1])?.outcomes.next();
      return step?.value && packOutcomes(step.value, transfer);
    }
    case "abort":
      return streams.get(call[1])?.callers[call[2]].abort();
    case "end": {
      const stream = streams.get(call[1]);
      streams.delete(call[1]);
      return void (await stream?.outcomes.return?.());
    }
    case "finalize":
      return void (await module.finalize?.());
  }
});
