import { readdirSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import type { LocalOptions } from "../../jobs/options.js";
import type { Capacity } from "../../jobs/resource-pool.js";

export function machineCapacity({ cpus, memoryBytes, gpus, resources }: LocalOptions): Capacity {
  const memory = memoryBytes ?? Math.min(totalmem(), process.constrainedMemory() || totalmem());
  return {
    amounts: { ...resources, CPU: cpus ?? availableParallelism(), memory },
    gpus: gpus ?? visibleGpus(),
  };
}

/** CUDA numbers the devices that it can see from 0, whatever their device files are called. */
function visibleGpus(): string[] {
  const listed = process.env.CUDA_VISIBLE_DEVICES;
  if (listed !== undefined) return listed.split(/[\s,]+/).filter((id) => /^(\d|GPU-|MIG-)/.test(id));
  if (process.platform !== "linux") return [];
  return readdirSync("/dev")
    .filter((name) => /^nvidia\d+$/.test(name))
    .map((_, index) => `${index}`);
}
