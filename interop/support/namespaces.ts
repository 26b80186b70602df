import { execFileSync } from "node:child_process";
import { Service } from "./processes.js";

/** A network namespace. It lasts as long as the processes in it, so nothing is left on this machine. */
export class Namespace {
  /** Put this before a command to run it inside. */
  readonly prefix: readonly string[];
  readonly holder: Service;

  private constructor(holder: Service) {
    this.holder = holder;
    this.prefix = ["nsenter", "--net", "--target", `${holder.process.pid}`];
  }

  /** Needs root. */
  static async create(): Promise<Namespace> {
    const holder = new Service("unshare", ["--net", "sh", "-c", "ip link set lo up && echo up && exec cat"]);
    await holder.waitForOutput(/^up$/m);
    return new Namespace(holder);
  }

  ip(...commands: string[]): void {
    execFileSync(this.prefix[0], [...this.prefix.slice(1), "ip", "-batch", "-"], {
      input: commands.join("\n"),
    });
  }
}

/** Hosts on one switch, with no route to anything else. */
export class Network {
  readonly hosts: readonly Namespace[];
  readonly #switch: Namespace;

  private constructor(hub: Namespace, hosts: readonly Namespace[]) {
    this.#switch = hub;
    this.hosts = hosts;
  }

  static async create(size: number): Promise<Network> {
    const [hub, ...hosts] = await Promise.all(Array.from({ length: size + 1 }, Namespace.create));
    hub.ip("link add mainland up type bridge", "link add island up type bridge");
    for (const [index, host] of hosts.entries()) {
      hub.ip(
        `link add port${index} up master mainland type veth peer name eth0 netns ${host.holder.process.pid}`,
      );
      host.ip(`address add ${Network.addressOf(index)}/24 dev eth0`, "link set eth0 up");
    }
    return new Network(hub, hosts);
  }

  static addressOf(index: number): string {
    return `10.77.0.${index + 1}`;
  }

  /** These hosts then reach only each other. Packets across the cut vanish, and no connection is told. */
  partition(island: readonly number[]): void {
    const sideOf = (index: number) => (island.includes(index) ? "island" : "mainland");
    this.#switch.ip(...this.hosts.map((_, index) => `link set port${index} master ${sideOf(index)}`));
  }

  heal(): void {
    this.partition([]);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#switch, ...this.hosts].map(({ holder }) => holder.stop()));
  }
}
