import { execFile } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { python } from "../../support/python.js";

export const SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** Runs `reference.py`, and gives what it prints. */
export async function writeReferences(folder: string, what: string): Promise<string> {
  const script = join(import.meta.dirname, "reference.py");
  // PyTorch's threads spin while they wait for each other, which is very slow on a shared machine.
  const env = { ...process.env, OMP_NUM_THREADS: "1" };
  return (await promisify(execFile)(python("transformers"), [script, folder, what], { env })).stdout;
}

export interface DistantPort {
  /** For `pollen serve`, so that peers reach it only through the delay. */
  readonly flags: readonly string[];
  /** Added in each direction. It may be changed at any time. */
  delayMs: number;
  close(): void;
}

export async function distantPort(delayMs: number): Promise<DistantPort> {
  const port = await getPort({ host: "127.0.0.1" });
  function carry(from: Socket, to: Socket): void {
    const later = (work: () => void) => (distant.delayMs > 0 ? setTimeout(work, distant.delayMs) : work());
    from.setNoDelay().on("data", (bytes) => later(() => to.write(bytes)));
    from.on("error", () => {}).on("close", () => later(() => to.destroy()));
  }
  const proxy = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    carry(near, far);
    carry(far, near);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const announced = `/ip4/127.0.0.1/tcp/${(proxy.address() as AddressInfo).port}`;
  const distant = {
    flags: ["--p2p-port", `${port}`, "--announce", announced],
    delayMs,
    close: () => proxy.close(),
  };
  return distant;
}
