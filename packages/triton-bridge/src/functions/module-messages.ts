import { type ErrorCode, PollenError, toPollenError } from "@pollen-ml/core";
import { fromPortable, type Outcome, type PortableTensor, toPortable } from "@pollen-ml/model-runtime";
import type { FunctionModel, FunctionRequest, ModelContext } from "./types.js";

/** What a module says of itself. Nothing, if it exports a bare function. */
export type ModuleDescription = Omit<FunctionModel, "inferFunc"> | undefined;

export type PortableRequest = Omit<FunctionRequest, "inputs" | "signal"> & {
  readonly inputs: PortableTensor[];
};
export type PortableOutcome = PortableTensor[] | { code: ErrorCode; message: string } | undefined;

export type ModuleCall =
  | [kind: "import", path: string]
  | [kind: "start", context: ModelContext]
  | [kind: "run", requests: PortableRequest[]]
  | [kind: "open", stream: number, requests: PortableRequest[]]
  /** Answered with `undefined` at the end of the stream. */
  | [kind: "next", stream: number]
  | [kind: "abort", stream: number, request: number]
  | [kind: "end", stream: number]
  | [kind: "finalize"];

export function packRequests(
  requests: readonly FunctionRequest[],
  transfer: ArrayBuffer[],
): PortableRequest[] {
  return requests.map(({ inputs, id, outputs, parameters, sequence }) => ({
    inputs: toPortable(inputs, transfer, false),
    id,
    outputs,
    parameters,
    sequence,
  }));
}

/** The outputs are copies already, so they move. */
export function packOutcomes(
  outcomes: readonly (Outcome | undefined)[],
  transfer: ArrayBuffer[],
): PortableOutcome[] {
  return outcomes.map((outcome) => {
    if (!(outcome instanceof Error)) return outcome && toPortable(outcome.outputs, transfer, true);
    const { code, message } = toPollenError(outcome);
    return { code, message };
  });
}

export function unpackOutcome(outcome: PortableOutcome): Outcome | undefined {
  if (Array.isArray(outcome)) return { outputs: fromPortable(outcome) };
  return outcome && new PollenError(outcome.code, outcome.message);
}
