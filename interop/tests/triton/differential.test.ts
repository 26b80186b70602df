import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { perfAnalyzer } from "../../support/perf-analyzer.js";
import { startPollen } from "../../support/pollen.js";
import { startTriton } from "../../support/triton.js";
import { writeRepository } from "./differential/repositories.js";
import { runPeer } from "./peer.js";

/** By the first cell of their row in docs/triton.md: the cases that differ, and the statuses that Pollen gives. */
const DIFFERENCES = {
  "The server's name": [/^the server's name/, 200],
  "An integer out of range": [/an integer out of range$/, 500, "INVALID_ARGUMENT"],
  "A gRPC version that is no number": [/a version that is no number$/, "NOT_FOUND"],
  "A required input left out beside an optional one": [/only an optional input$/, 400, "INVALID_ARGUMENT"],
  "Text as the id for a numeric `CORRID`": [/text for a numeric sequence id$/, 400, "INVALID_ARGUMENT"],
  "Asking an ensemble only for an output that another step also reads": [/ensemble, one output$/, 200, "OK"],
  "An ensemble's response parameters": [/^generate(_stream)? of checked/, 200],
  "`generate` with a sequence": [/^generate(_stream)? of total/, 200],
  "`generate` with several responses": [/^generate of repeat \{"x": \[1, /, 400],
  "Warm-up in the statistics": [/^statistics of warmed/, 200],
  "A bad log or trace setting": [
    /^log settings \{"log_(format": "x|info": 1|verbose)|^trace settings of '[^']*(?<!absent)' .*(: 5|LOUD)/,
    400,
  ],
  "A shared memory region at an offset": [/register at an offset$/, 200, "OK"],
  "The trace mode": [/^trace mode/, 200],
  "A failed load": [
    /load an unknown model|load with a broken config|load files without a config/,
    400,
    "INVALID_ARGUMENT",
  ],
  "The largest HTTP body": [/a body of 65 MiB/, 400],
  "The largest gRPC message": [/a message of 513 MiB/, "RESOURCE_EXHAUSTED"],
};

const folder = mkdtempSync(join(tmpdir(), "pollen-differential-"));
let pollen;
let ours;
let theirs;

beforeAll(async () => {
  for (const server of ["pollen", "triton"]) writeRepository(join(folder, server), server);
  const control = ["--model-control-mode=explicit", "--load-model=*"];
  const triton = await startTriton(join(folder, "triton"), [...control, "--cache-config=local,size=1048576"]);
  theirs = await runPeer("../differential/cases.py", triton.http, triton.grpc).finally(triton.stop);
  pollen = await startPollen([join(folder, "pollen"), ...control, "--allow-shared-memory"]);
  ours = await runPeer("../differential/cases.py", pollen.http, pollen.grpc);
});

afterAll(async () => {
  await pollen?.stop();
  rmSync(folder, { recursive: true });
});

test("hundreds of requests, good and bad, get real Triton's statuses, shapes and values", () => {
  const isListed = (name) => Object.values(DIFFERENCES).some(([cases]) => cases.test(name));
  const unlisted = (outcomes) =>
    Object.fromEntries(Object.entries(outcomes).filter(([name]) => !isListed(name)));
  expect(unlisted(ours)).toEqual(unlisted(theirs));
  const succeeded = Object.values(unlisted(ours)).filter(({ status }) => status === 200 || status === "OK");
  expect(succeeded.length).toBeGreaterThan(400);
  expect(Object.keys(unlisted(ours)).length - succeeded.length).toBeGreaterThan(200);
  expect(ours["HTTP: a full queue"].status).toEqual([200, 503]);
  expect(ours["gRPC: a queue timeout"].status).toEqual(["OK", "UNAVAILABLE"]);
});

test.each(Object.entries(DIFFERENCES))(
  "a deliberate difference is real and documented: %s",
  (row, [cases, ...statuses]) => {
    const names = Object.keys(ours).filter((name) => cases.test(name));
    expect(names).not.toEqual([]);
    expect(names.filter((name) => isDeepStrictEqual(ours[name], theirs[name]))).toEqual([]);
    expect(new Set(names.map((name) => ours[name].status))).toEqual(new Set(statuses));
    expect(readFileSync(join(repositoryRoot, "docs/triton.md"), "utf8")).toContain(`| ${row} `);
  },
);

const addSub = { model: "add_sub", shapes: { a: [16], b: [16] } };
const sharedMemory = ["--shared-memory=system"];
test.each([
  ["HTTP", "http", addSub],
  ["gRPC", "grpc", addSub],
  ["streaming", "grpc", { ...addSub, args: ["--streaming"] }],
  [
    "decoupled streaming",
    "grpc",
    { model: "repeat", shapes: { x: [3] }, inputData: "zero", args: ["--streaming"] },
  ],
  ["sequence", "http", { model: "total", inputData: "zero" }],
  ["sequence", "grpc", { model: "total", inputData: "zero", args: ["--streaming"] }],
  ["shared memory", "http", { ...addSub, args: sharedMemory }],
  ["shared memory", "grpc", { ...addSub, args: sharedMemory }],
  ["ensemble", "http", { ...addSub, model: "diamond" }],
])("perf_analyzer in its %s mode over %s", async (_, protocol, load) => {
  const options = { address: pollen[protocol], protocol, concurrency: 4, windowMs: 400, ...load };
  expect(await perfAnalyzer(options)).toBeGreaterThan(0);
});

test("gRPC reflection describes the service as Triton's own descriptors do", async () => {
  expect(await runPeer("reflection.py", pollen.grpc)).toEqual({
    services: [
      "inference.GRPCInferenceService",
      "grpc.health.v1.Health",
      "grpc.reflection.v1.ServerReflection",
    ],
    differences: [],
    live: true,
  });
});
