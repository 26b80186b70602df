import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startPollen } from "../../support/pollen.js";
import { startTriton } from "../../support/triton.js";
import { writePollenModels, writeTritonModels } from "./models.js";
import { runPeer } from "./peer.js";

const INFER = "/v2/models/AddSub/infer";
const tensor = (name, changes) => ({ name, datatype: "FP32", shape: [1, 2, 1], data: [1, 2], ...changes });
const json = (changes, path = INFER) => ({
  path,
  method: "POST",
  body: JSON.stringify({ inputs: [tensor("a"), tensor("b")], ...changes }),
});
const withA = (changes) => json({ inputs: [tensor("a", changes), tensor("b")] });

function binary(declared, sent, headerLength) {
  const { body } = withA({ data: undefined, parameters: { binary_data_size: declared } });
  const headers = { "inference-header-content-length": headerLength ?? body.length };
  return { path: INFER, method: "POST", headers, body: body + "\0".repeat(sent) };
}

// A name that starts with a tensor is also what our message must mention.
const HTTP_CALLS = {
  "a good request": json(),
  "a good binary request": binary(8, 8),
  "unknown model": json({}, "/v2/models/Absent/infer"),
  "unknown version": json({}, "/v2/models/AddSub/versions/2/infer"),
  "input 'a': wrong shape": withA({ shape: [1, 1, 2] }),
  "input 'a': wrong rank": withA({ shape: [1, 2] }),
  "input 'a': negative size": withA({ shape: [1, -2, 1] }),
  "input 'a': no shape": withA({ shape: undefined }),
  "input 'a': wrong dtype": withA({ datatype: "INT32" }),
  "input 'a': unknown dtype": withA({ datatype: "FP33" }),
  "input 'a': FP16 as JSON": withA({ datatype: "FP16" }),
  "input 'a': too few values": withA({ data: [1] }),
  "input 'a': too many values": withA({ data: [1, 2, 3] }),
  "input 'a': text for a number": withA({ data: [1, "2"] }),
  "input 'a': no data": withA({ data: undefined }),
  "input 'a': too few bytes": binary(4, 4),
  "input 'a': too many bytes": binary(12, 12),
  "input 'a': fewer bytes than declared": binary(8, 4),
  "input 'a': given twice": json({ inputs: [tensor("a"), tensor("a"), tensor("b")] }),
  "input 'a': batch too large": json({
    inputs: ["a", "b"].map((name) => tensor(name, { shape: [17, 1, 1], data: Array(17).fill(1) })),
  }),
  "input 'b': another batch size": withA({ shape: [2, 1, 1] }),
  "input 'b': missing": json({ inputs: [tensor("a")] }),
  "input 'c': unknown": json({ inputs: [tensor("a"), tensor("c")] }),
  "output 'c': unknown": json({ outputs: [{ name: "c" }] }),
  "more bytes than declared": binary(8, 12),
  "header length past the body": binary(8, 8, 9999),
  "header length that is no number": binary(8, 8, "x"),
  "no inputs": json({ inputs: undefined }),
  "id that is no string": json({ id: 1 }),
  "reserved parameter": json({ parameters: { triton_x: 1 } }),
  "parameter that is a list": json({ parameters: { x: [1] } }),
  "priority as text": json({ parameters: { priority: "high" } }),
  "empty body": { ...json(), body: "" },
  "broken JSON": { ...json(), body: "{" },
  "broken gzip": { ...json(), headers: { "content-encoding": "gzip" } },
  "unknown encoding": { ...json(), headers: { "content-encoding": "br" } },
  "GET for infer": { path: INFER },
  "POST for config": { path: "/v2/models/AddSub/config", method: "POST" },
  "unknown route": { path: "/v3" },
  "metadata of an unknown model": { path: "/v2/models/Absent" },
  "config of an unknown model": { path: "/v2/models/Absent/config" },
  "statistics of an unknown model": { path: "/v2/models/Absent/stats" },
  "readiness of an unknown model": { path: "/v2/models/Absent/ready" },
  "load outside explicit mode": { path: "/v2/repository/models/AddSub/load", method: "POST" },
};

const folder = mkdtempSync(join(tmpdir(), "pollen-statuses-"));
let pollen;
let triton;

beforeAll(async () => {
  writePollenModels(join(folder, "pollen"));
  writeTritonModels(join(folder, "triton"));
  pollen = await startPollen([join(folder, "pollen")]);
  triton = await startTriton(join(folder, "triton"));
});

afterAll(async () => {
  await Promise.all([pollen?.stop(), triton?.stop()]);
  rmSync(folder, { recursive: true });
});

async function httpOutcomes(server) {
  const outcomes = {};
  for (const [name, { path, ...init }] of Object.entries(HTTP_CALLS)) {
    const response = await fetch(`http://${server.http}${path}`, init);
    outcomes[name] = { status: response.status, message: await response.text() };
  }
  return outcomes;
}

const grpcOutcomes = (server) => runPeer("bad_grpc_requests.py", server.grpc);
const statuses = (outcomes) =>
  Object.fromEntries(Object.entries(outcomes).map(([name, { status }]) => [name, status]));

test.each([
  ["HTTP", httpOutcomes, 200, {}],
  ["gRPC", grpcOutcomes, "OK", { "version that is no number": "NOT_FOUND" }],
])(
  "bad %s requests get real Triton's status, and a message that names the tensor",
  async (_, outcomesOf, ok, differences) => {
    const [ours, theirs] = [await outcomesOf(pollen), await outcomesOf(triton)];
    expect(ours["a good request"].status).toBe(ok);
    expect(statuses(ours)).toEqual({ ...statuses(theirs), ...differences });
    for (const [name, { message }] of Object.entries(ours)) {
      if (name.includes(":")) expect(message, name).toContain(name.split(":")[0]);
    }
  },
);
