import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { ModelClient, Tensor } from "@pollen-ml/triton-bridge";
import { startPollen } from "../../support/pollen.js";
import { python } from "../../support/python.js";
import { writePollenModels } from "../../tests/triton/models.js";
import { comparisonTable, median } from "../report.js";
import { scratchFolder } from "../triton/models.js";

interface Load {
  readonly callers: number;
  /** Floats in each of the two inputs and two outputs. */
  readonly elements: number;
}

const LOADS: Readonly<Record<string, Load>> = {
  many: { callers: 64, elements: 16 },
  one: { callers: 1, elements: 16 },
  large: { callers: 4, elements: 2 ** 18 },
};
const ROUNDS = 3;
const SECONDS = 0.7;
const WARM_UP_SECONDS = 1.5;

/** The forms of tritonclient that can carry a load. The fastest one counts. */
function peerForms(protocol: string, { callers }: Load): string[] {
  if (protocol === "grpc") return [callers === 1 ? "grpc" : "grpc.aio", "grpc.stream"];
  return callers === 1 ? ["http"] : ["http.gevent", "http.aio"];
}

async function ourRate(url: string, { callers, elements }: Load, seconds: number): Promise<number> {
  const client = await ModelClient.connect(url, "AddSub", { initTimeoutMs: 10_000 });
  const a = Float32Array.from({ length: elements }, (_, i) => i);
  const b = new Float32Array(elements).fill(1);
  const shape = [1, elements, 1];
  const start = performance.now();
  let calls = 0;
  async function caller(): Promise<void> {
    for (; performance.now() - start < seconds * 1000; calls++) {
      const { add, sub } = await client.inferBatch([
        new Tensor("FP32", shape, a),
        new Tensor("FP32", shape, b),
      ]);
      if (add.data.at(-1) !== elements || sub.data.at(-1) !== elements - 2) throw new Error("wrong answer");
    }
  }
  await Promise.all(Array.from({ length: callers }, caller));
  const rate = (calls * 1000) / (performance.now() - start);
  await client.close();
  return rate;
}

async function peerRate(form: string, address: string, { callers, elements }: Load): Promise<number> {
  const args = [join(import.meta.dirname, "peer.py"), form, address, callers, elements, SECONDS].map(String);
  return Number((await promisify(execFile)(python("triton"), args)).stdout);
}

/** Cases are `http` or `grpc`, alone or followed by `-one`, `-many` or `-large`. */
export async function run(cases: string[]): Promise<void> {
  const repository = scratchFolder();
  writePollenModels(repository);
  const pollen = await startPollen([join(repository, "AddSub")]);
  const print = comparisonTable("ModelClient calling AddSub on a Pollen node", "tritonclient");
  try {
    for (const protocol of ["http", "grpc"] as const) {
      for (const [size, load] of Object.entries(LOADS)) {
        const name = `${protocol}-${size}`;
        if (cases.length > 0 && !cases.includes(name) && !cases.includes(protocol)) continue;
        const url = `${protocol}://${pollen[protocol]}`;
        await ourRate(url, load, WARM_UP_SECONDS);
        const ours: number[] = [];
        const peers = peerForms(protocol, load).map((form) => ({ form, rates: [] as number[] }));
        for (let round = 0; round < ROUNDS; round++) {
          ours.push(await ourRate(url, load, SECONDS));
          for (const { form, rates } of peers) rates.push(await peerRate(form, pollen[protocol], load));
        }
        const [best] = peers.sort((x, y) => median(y.rates) - median(x.rates));
        print({
          name: `${name} (${best.form})`,
          unit: "calls/s",
          ours: median(ours),
          peer: median(best.rates),
          target: 2,
        });
      }
    }
  } finally {
    await pollen.stop();
  }
}
