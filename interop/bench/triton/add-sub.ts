import { startPollen } from "../../support/pollen.js";
import { startTriton, writeAddSubModel } from "../../support/triton.js";
import { type Comparison, comparisonTable } from "../report.js";
import { PROTOCOLS, race, requireSameAnswers, startEchoServer, warmUp } from "./contenders.js";
import { EXAMPLE_MODELS, scratchFolder } from "./models.js";

const model = "add_sub";
export const ADD_SUB_CASES = {
  lone: { name: "16 floats, one caller", floats: 16, concurrency: 1, targets: { http: 2, grpc: 1.3 } },
  crowd: { name: "16 floats, 64 callers", floats: 16, concurrency: 64, targets: { http: 1.7, grpc: 1.3 } },
  large: {
    name: "2 MB each way, 4 callers",
    floats: 2 ** 18,
    concurrency: 4,
    targets: { http: 1.2, grpc: 1.2 },
  },
};

export async function benchAddSub(cases: readonly (keyof typeof ADD_SUB_CASES)[]): Promise<void> {
  const repository = scratchFolder();
  writeAddSubModel(repository, { name: model, maxBatchSize: 64, dims: [-1] });
  const servers = await Promise.all([
    startPollen([EXAMPLE_MODELS]),
    startTriton(repository),
    startEchoServer(),
  ]);
  const [pollen, triton] = servers;
  await requireSameAnswers([triton, pollen], model, { a: [1.5, -2], b: [0.25, 7] });
  await warmUp(servers, { model, concurrency: 32, shapes: { a: [16], b: [16] } });

  const print = comparisonTable("AddSub", "Triton");
  const ceilings: Comparison[] = [];
  for (const { name, floats, concurrency, targets } of cases.map((key) => ADD_SUB_CASES[key])) {
    for (const protocol of PROTOCOLS) {
      const load = { model, protocol, concurrency, shapes: { a: [floats], b: [floats] } };
      const [ours, peer, ceiling] = await race(servers.map((server) => [server, load]));
      const row = { name: `${name}, ${protocol}`, unit: "requests/s", ours };
      print({ ...row, peer, target: targets[protocol] });
      ceilings.push({ ...row, peer: ceiling, target: 0.8 });
    }
  }
  ceilings.forEach(comparisonTable("AddSub beside the ceiling", "Node echo"));
  await Promise.all(servers.map((server) => server.stop()));
}
