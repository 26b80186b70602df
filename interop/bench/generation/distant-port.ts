import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import getPort from "get-port";

interface DistantPort {
  /** For `pollen serve`, so that peers reach it only through the delay. */
  readonly flags: readonly string[];
  /** Added in each direction. It may be changed at any time. */
  delayMs: number;
  /** How long each packet was really held, since timers fire late. */
  readonly heldMs: number[];
  close(): void;
}

export async function distantPort(delayMs: number): Promise<DistantPort> {
  const port = await getPort({ host: "127.0.0.1" });
  const heldMs: number[] = [];
  function later(work: () => void): void {
    const since = performance.now();
    const release = () => {
      heldMs.push(performance.now() - since);
      work();
    };
    if (distant.delayMs > 0) setTimeout(release, distant.delayMs);
    else work();
  }
  function carry(from: Socket, to: Socket): void {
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
    heldMs,
    close: () => proxy.close(),
  };
  return distant;
}
