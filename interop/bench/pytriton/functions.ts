import { execFileSync } from "node:child_process";
import { join } from "node:path";
import getPort from "get-port";
import { Service } from "../../support/processes.js";
import { python } from "../../support/python.js";
import { comparisonTable } from "../report.js";
import { ADD_SUB_CASES } from "../triton/add-sub.js";
import {
  type Addresses,
  type Load,
  measure,
  PROTOCOLS,
  type Protocol,
  requireSameAnswers,
} from "../triton/contenders.js";
import { scratchFolder } from "../triton/models.js";

type Server = Addresses & { readonly service: Service };

const model = "add_sub";
const WINDOW_MS = 600;

function loadOf({ floats, concurrency }: { floats: number; concurrency: number }, protocol: Protocol): Load {
  // With a thread for each of many callers, perf_analyzer's own report can starve.
  const args = protocol === "http" && concurrency > 16 ? ["--async", "--max-threads=1"] : [];
  return { model, protocol, concurrency, shapes: { a: [floats], b: [floats] }, windowMs: WINDOW_MS, args };
}

async function startBound(): Promise<Server> {
  const service = new Service(process.execPath, [join(import.meta.dirname, "server.js")]);
  const [, http, grpc] = await service.waitForOutput(/serving on (\S+) and (\S+)\n/);
  return { http, grpc, service };
}

async function startPyTriton(instances: number): Promise<Server> {
  const interpreter = python("triton");
  const libraries = execFileSync(interpreter, [
    "-c",
    "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))",
  ]);
  const ports = [await getPort(), await getPort()];
  const service = new Service(
    interpreter,
    [join(import.meta.dirname, "peer.py"), ...[...ports, instances].map(String)],
    {
      env: { ...process.env, LD_LIBRARY_PATH: String(libraries).trim(), PYTRITON_HOME: scratchFolder() },
    },
  );
  await service.waitForOutput(/^serving$/m);
  return { http: `127.0.0.1:${ports[0]}`, grpc: `127.0.0.1:${ports[1]}`, service };
}

export async function benchFunctions(): Promise<void> {
  const servers = await Promise.all([startBound(), startPyTriton(1), startPyTriton(2)]);
  const [bound, single, double] = servers;
  await requireSameAnswers(servers, model, { a: [1.5, -2], b: [0.25, 7] });
  for (const server of servers) {
    for (const protocol of PROTOCOLS) await measure(server, loadOf(ADD_SUB_CASES.crowd, protocol));
  }

  const print = comparisonTable("A bound function", "PyTriton");
  for (const spec of Object.values(ADD_SUB_CASES)) {
    const { name, concurrency } = spec;
    for (const protocol of PROTOCOLS) {
      const load = loadOf(spec, protocol);
      const ours = await measure(bound, load);
      const peer = Math.max(await measure(single, load), concurrency > 1 ? await measure(double, load) : 0);
      print({ name: `${name}, ${protocol}`, unit: "requests/s", ours, peer, target: 5 });
    }
  }
  await Promise.all(servers.map(({ service }) => service.stop("SIGINT")));
}
