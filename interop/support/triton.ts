import { execFileSync } from "node:child_process";
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { Service } from "./processes.js";
import { python } from "./python.js";

export interface TritonServer {
  /** `host:port` of each protocol. */
  readonly http: string;
  readonly grpc: string;
  readonly service: Service;
  stop(): Promise<void>;
}

interface SchedulingOptions {
  readonly dynamicBatching?: boolean;
  readonly instances?: number;
}

export interface AddSubOptions extends SchedulingOptions {
  readonly name?: string;
  readonly maxBatchSize?: number;
  readonly dims?: readonly number[];
}

export interface OnnxOptions extends SchedulingOptions {
  readonly name: string;
  readonly path: string;
  /** Axis 0 of every tensor is the batch axis, unless this is 0. */
  readonly maxBatchSize?: number;
  /** ONNX Runtime threads in each instance. */
  readonly threads?: number;
}

/** The two forms of AddSub: float32 `a` and `b` to `add` and `sub`. */
export const ADD_SUB_BATCHING = { name: "AddSub", maxBatchSize: 16, dims: [-1, 1] } as const;
export const ADD_SUB_NOT_BATCHING = { name: "AddSubNoBatch", maxBatchSize: 0, dims: [1] } as const;

const BACKEND_SOURCES = join(import.meta.dirname, "triton-models");

function pythonOutput(...args: string[]): string {
  return execFileSync(python("triton"), args, { encoding: "utf8" });
}

/** Writes a model for Triton's Python backend. `source` names a file in `triton-models/`. */
export function writePythonModel(repository: string, name: string, source: string, config: object): void {
  mkdirSync(join(repository, name, "1"), { recursive: true });
  // The backend's interpreter ignores PYTHONPATH, so each model finds the environment's packages itself.
  const prelude = 'import os, sys\nsys.path.append(os.environ["SITE_PACKAGES"])\n';
  writeFileSync(
    join(repository, name, "1/model.py"),
    prelude + readFileSync(join(BACKEND_SOURCES, source), "utf8"),
  );
  // Protobuf's own writer, so that the peer's setup does not depend on the code under test.
  const text = pythonOutput(
    join(BACKEND_SOURCES, "write_config.py"),
    JSON.stringify({ name, backend: "python", ...config }),
  );
  writeFileSync(join(repository, name, "config.pbtxt"), text);
}

function scheduling(maxBatchSize: number, { dynamicBatching = true, instances = 1 }: SchedulingOptions) {
  return {
    max_batch_size: maxBatchSize,
    instance_group: [{ kind: "KIND_CPU", count: instances }],
    ...(dynamicBatching && maxBatchSize > 0 && { dynamic_batching: {} }),
  };
}

export function writeAddSubModel(repository: string, options: AddSubOptions = {}): void {
  const { name, maxBatchSize, dims } = { ...ADD_SUB_BATCHING, ...options };
  const specs = (...names: string[]) => names.map((each) => ({ name: each, data_type: "TYPE_FP32", dims }));
  writePythonModel(repository, name, "add_sub.py", {
    ...scheduling(maxBatchSize, options),
    input: specs("a", "b"),
    output: specs("add", "sub"),
  });
}

/** The wheel has no ONNX backend, so each batch runs on Python onnxruntime. */
export function writeOnnxModel(repository: string, options: OnnxOptions): void {
  const { name, path, maxBatchSize = 32, threads = 1 } = options;
  const signature = pythonOutput(
    join(BACKEND_SOURCES, "onnx_signature.py"),
    path,
    maxBatchSize > 0 ? "1" : "0",
  );
  writePythonModel(repository, name, "onnx_model.py", {
    ...scheduling(maxBatchSize, options),
    ...JSON.parse(signature),
    parameters: { path: { string_value: path }, threads: { string_value: String(threads) } },
  });
}

/** Starts the real Triton server from PyTriton's wheel, on loopback, and waits until it serves. */
export async function startTriton(repository: string, args: string[] = []): Promise<TritonServer> {
  const [home, libraries, sitePackages, version] = pythonOutput(
    "-c",
    "import sys, sysconfig as c; print(sys.base_prefix, c.get_config_var('LIBDIR'), c.get_path('purelib'), c.get_python_version(), sep='\\n')",
  ).split("\n");
  const install = join(sitePackages, "pytriton/tritonserver");
  const backends = mkdtempSync(join(tmpdir(), "triton-backends-"));
  const stub = join(backends, "python/triton_python_backend_stub");
  cpSync(join(install, "backends/python"), dirname(stub), { recursive: true });
  copyFileSync(join(install, "python_backend_stubs", version, "triton_python_backend_stub"), stub);

  const [httpPort, grpcPort] = [await getPort(), await getPort()];
  const service = new Service(
    join(install, "bin/tritonserver"),
    [
      `--model-repository=${repository}`,
      `--backend-directory=${backends}`,
      `--cache-directory=${join(install, "caches")}`,
      "--http-address=127.0.0.1",
      `--http-port=${httpPort}`,
      "--grpc-address=127.0.0.1",
      `--grpc-port=${grpcPort}`,
      "--allow-metrics=false",
      "--exit-timeout-secs=2",
      ...args,
    ],
    {
      env: {
        ...process.env,
        LD_LIBRARY_PATH: `${libraries}:${join(sitePackages, "nvidia_pytriton.libs")}`,
        PYTHONHOME: home,
        SITE_PACKAGES: sitePackages,
      },
    },
  );
  const stop = async () => {
    await service.stop();
    rmSync(backends, { recursive: true, force: true });
  };
  try {
    await service.waitForOutput(/Started HTTPService/);
    // That line comes a moment before the port opens.
    const isLive = () => fetch(`http://127.0.0.1:${httpPort}/v2/health/live`).then(Boolean, () => false);
    while (!(await isLive())) {
      if (!service.running) throw new Error(`Triton exited:\n${service.output}`);
      await sleep(10);
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { http: `127.0.0.1:${httpPort}`, grpc: `127.0.0.1:${grpcPort}`, service, stop };
}
