import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, PollenError } from "@pollen-ml/core";
import { type DType, fromRaw, fromValues, Tensor, type TypedArray } from "@pollen-ml/tensor-serialization";
import ort, { type InferenceSession, type Tensor as OrtTensor } from "onnxruntime-node";
import { type PortableTensor, toPortable } from "../pool/portable-tensors.js";
import { answerCalls } from "../pool/worker-channel.js";
import { sessionFailure } from "./device.js";
import type { GraphSignature, GraphTensor, RunResult, SessionSettings, WorkerCall } from "./messages.js";

const ORT_TYPES: Partial<Record<DType, OrtTensor.Type>> = {
  BOOL: "bool",
  UINT8: "uint8",
  UINT16: "uint16",
  UINT32: "uint32",
  UINT64: "uint64",
  INT8: "int8",
  INT16: "int16",
  INT32: "int32",
  INT64: "int64",
  FP16: "float16",
  FP32: "float32",
  FP64: "float64",
  BYTES: "string",
};
const DTYPES = new Map(Object.entries(ORT_TYPES).map(([dtype, type]) => [type, dtype as DType]));
const LOG_ONLY_FATAL = 4;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

// Where this exists (Node 24), ONNX Runtime wraps FP16 data in it, and its own binding then reads no bytes.
Reflect.deleteProperty(globalThis, "Float16Array");

let session: InferenceSession;
/** The values of the optional inputs that a run leaves out. */
let defaults: Readonly<Record<string, OrtTensor>> | undefined;

async function load(settings: SessionSettings): Promise<GraphSignature> {
  const { path, threads, device, deviceId = 0, optionalInputs = [] } = settings;
  const options: InferenceSession.SessionOptions = {
    executionProviders: [device === "cuda" ? { name: device, deviceId } : device],
    intraOpNumThreads: threads,
    interOpNumThreads: 1,
    logSeverityLevel: LOG_ONLY_FATAL,
    // Threads that spin on after a run would take the cores from the server and the other sessions.
    extra: {
      session: { force_spinning_stop: "1", model_external_initializers_file_folder_path: dirname(path) },
    },
  };
  try {
    session = await (optionalInputs.length > 0
      ? openWithDefaults(path, optionalInputs, options)
      : ort.InferenceSession.create(path, options));
  } catch (error) {
    throw sessionFailure(error, settings);
  }
  return { inputs: session.inputMetadata.map(describe), outputs: session.outputMetadata.map(describe) };
}

async function openWithDefaults(
  path: string,
  names: readonly string[],
  options: InferenceSession.SessionOptions,
): Promise<InferenceSession> {
  const { detachDefaults } = await import("./default-inputs.js");
  const file = await readFile(path);
  const holder = await ort.InferenceSession.create(detachDefaults(file, names), {
    ...options,
    executionProviders: ["cpu"],
  });
  defaults = await holder.run({});
  await holder.release();
  return ort.InferenceSession.create(file, options);
}

function describe(value: InferenceSession.ValueMetadata): GraphTensor {
  const dtype = value.isTensor && DTYPES.get(value.type);
  if (!value.isTensor || !dtype) {
    const kind = value.isTensor ? `a ${value.type} tensor` : "a sequence or a map";
    throw new PollenError("UNSUPPORTED", `'${value.name}' is ${kind}, which cannot be served`);
  }
  const [first] = value.shape;
  return {
    name: value.name,
    dtype,
    shape: value.shape.map((size) => (typeof size === "number" ? size : -1)),
    firstAxisName: (typeof first === "string" && first) || undefined,
  };
}

function toOrt([name, dtype, shape, data]: PortableTensor): OrtTensor {
  if (dtype !== "BYTES") return new ort.Tensor(ORT_TYPES[dtype] as OrtTensor.Type, data, shape);
  try {
    return new ort.Tensor(
      "string",
      fromRaw(dtype, shape, data as Uint8Array).data.map((element) => utf8.decode(element)),
      shape,
    );
  } catch (error) {
    throw new PollenError("INVALID_ARGUMENT", `input '${name}' must hold UTF-8 text: ${messageOf(error)}`);
  }
}

function fromOrt({ type, dims, data }: OrtTensor): Tensor {
  if (Array.isArray(data)) return fromValues("BYTES", dims, data);
  return new Tensor(DTYPES.get(type) as DType, dims, data as TypedArray);
}

async function run(
  inputs: PortableTensor[],
  wanted: readonly string[] | undefined,
  transfer: ArrayBuffer[],
): Promise<RunResult> {
  const feeds: Record<string, OrtTensor> = defaults ? { ...defaults } : {};
  for (const input of inputs) feeds[input[0]] = toOrt(input);
  const startedAt = performance.now();
  const results = await (wanted ? session.run(feeds, wanted) : session.run(feeds));
  const durationMs = performance.now() - startedAt;
  const outputs: Record<string, Tensor> = {};
  for (const name in results) outputs[name] = fromOrt(results[name]);
  return [toPortable(outputs, transfer, true), durationMs];
}

answerCalls<WorkerCall>((call, transfer) => {
  switch (call[0]) {
    case "load":
      return load(call[1]);
    case "run":
      return run(call[1], call[2], transfer);
    case "release":
      return session.release();
  }
});
