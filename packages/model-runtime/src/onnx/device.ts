import { messageOf, PollenError } from "@pollen-ml/core";
import type { SessionSettings } from "./messages.js";

const CUDA_FAILURE = /cuda|cudnn|shared library|no available backend/i;

/** What to throw when a session could not be created. It says so if the cause is a missing CUDA provider. */
export function sessionFailure(
  error: unknown,
  { device, path }: Pick<SessionSettings, "device" | "path">,
): unknown {
  if (device !== "cuda" || !CUDA_FAILURE.test(messageOf(error).replaceAll(path, ""))) return error;
  return new PollenError(
    "FAILED_PRECONDITION",
    "ONNX Runtime's CUDA provider is not available. It needs Linux on x64, an NVIDIA driver, CUDA and cuDNN, and " +
      "the libraries that onnxruntime-node's install script downloads. To run on the CPU, leave out --device cuda " +
      `and KIND_GPU. ONNX Runtime said: ${messageOf(error).trim()}`,
  );
}
