import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import protobuf from "protobufjs";
import { generate as selfSigned } from "selfsigned";
import { expect, onTestFinished, test, vi } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

const SLOW = { timeout: 180_000 };
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const tensor = (role, name, type, dims) =>
  `${role} { name: "${name}" data_type: TYPE_${type} dims: [${dims}] }`;
function step(model, inputs, outputs) {
  const map = (field, pairs) =>
    Object.entries(pairs).map(([key, value]) => `${field} { key: "${key}" value: "${value}" }`);
  return `step { model_name: "${model}" model_version: -1 ${[...map("input_map", inputs), ...map("output_map", outputs)].join(" ")} }`;
}

function repository(files, root = scratch()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

const post = async (node, path, body, headers) =>
  (await fetch(`${node.http}/v2/${path}`, { method: "POST", body: JSON.stringify(body), headers })).json();
const generate = (node, model, body, headers) => post(node, `models/${model}/generate`, body, headers);
const readyModels = async (node) =>
  (await post(node, "repository/index", { ready: true })).map(({ name }) => name);
const joining = async (node) => [
  "--join",
  (await pollen(["invite", "--data-dir", node.dataDir])).stdout.trim(),
];

const TOKENIZER = {
  "words/config.pbtxt": 'backend: "tokenizer" parameters { key: "max_length" value { string_value: "4" } }',
  "words/1/vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nbees\nfly\n",
};

test(
  "on demand, an ensemble loads its tokenizer and its module, and memory is given back",
  SLOW,
  async () => {
    const root = repository({
      ...TOKENIZER,
      "sum/1/model.js":
        "export default (requests) => requests.map(({ inputs }) => ({ y: inputs.x.data.reduce((a, b) => a + b) }));",
      "sum/config.pbtxt": `max_batch_size: 1 ${tensor("input", "x", "INT64", -1)} ${tensor("output", "y", "INT64", 1)}`,
      "both/config.pbtxt": `platform: "ensemble" max_batch_size: 1 ${tensor("input", "text", "STRING", 1)} ${tensor("output", "y", "INT64", 1)}
      ensemble_scheduling { ${step("words", { text: "text" }, { input_ids: "ids" })} ${step("sum", { x: "ids" }, { y: "y" })} }`,
    });
    const node = await serve([
      root,
      exampleModels,
      "--model-control-mode",
      "on-demand",
      "--model-memory-bytes",
      "1",
    ]);
    expect([await readyModels(node), (await fetch(`${node.http}/v2/models/both/ready`)).status]).toEqual([
      [],
      200,
    ]);
    expect(await generate(node, "both", { text: "Bees fly fly" })).toMatchObject({ y: 2 + 5 + 6 + 3 });
    expect(await generate(node, "add_sub", { a: 1, b: 2 })).toMatchObject({ add: 3 });
    await eventually(async () => expect(await readyModels(node)).toEqual(["add_sub", "both"]));
    const texts = { name: "text", datatype: "BYTES", shape: [2, 1], data: ["fly", "bees fly"] };
    expect(
      (await post(node, "models/words/infer", { inputs: [texts] })).outputs.map(({ data }) => data),
    ).toEqual([[2, 6, 3, 0, 2, 5, 6, 3], [1, 1, 1, 0, 1, 1, 1, 1], Array(8).fill(0)]);
  },
);

test("poll mode serves a model that appears", SLOW, async () => {
  const root = scratch();
  const node = await serve([root, "--model-control-mode", "poll", "--repository-poll-secs", "1"]);
  repository(TOKENIZER, root);
  await eventually(async () =>
    expect((await generate(node, "words", { text: "bees" })).input_ids).toEqual([2, 5, 3]),
  );
});

test.each([
  [["--device", "cuda"], "CUDA provider is not available"],
  [["--tls-cert", "cert.pem"], "needs both --tls-cert and --tls-key"],
  [["--tls-cert", import.meta.filename, "--tls-key", import.meta.filename], "both as PEM"],
])("%j stops the start with its cause", async (flags, message) => {
  await expect(serve([exampleModels, ...flags])).rejects.toThrow(message);
});

test(
  "with TLS, `pollen infer` is answered over both protocols once it trusts the certificate",
  SLOW,
  async () => {
    const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
    const pems = await selfSigned([{ name: "commonName", value: "test" }], {
      keyType: "ec",
      algorithm: "sha256",
      extensions,
    });
    const root = repository({ cert: pems.cert, key: pems.private, "in.json": '{"a":[[1]],"b":[[2]]}' });
    const node = await serve([
      exampleModels,
      "--tls-cert",
      join(root, "cert"),
      "--tls-key",
      join(root, "key"),
    ]);
    const infer = (url, env) => pollen(["infer", "add_sub", join(root, "in.json"), "--url", url], { env });
    for (const url of [node.http, node.grpc]) {
      const { stdout, stderr } = await infer(url, { NODE_EXTRA_CA_CERTS: join(root, "cert") });
      expect([url.split(":")[0].at(-1), stderr]).toEqual(["s", ""]);
      expect(JSON.parse(stdout)).toMatchObject({ add: [[3]], sub: [[-1]] });
    }
    expect((await infer(node.http)).stderr).toMatch(/self.signed certificate/);
  },
);

/** Keeps the spans that it is sent, by OTLP's field numbers. */
async function collector() {
  const { root } = protobuf.parse(`syntax = "proto3";
    message Export { repeated Resource resources = 1; } message Resource { repeated Scope scopes = 2; }
    message Scope { repeated Span spans = 2; }
    message Span { bytes trace = 1; bytes id = 2; bytes parent = 4; string name = 5; }`);
  const type = root.lookupType("Export");
  const spans = [];
  const server = createServer(async (request, response) => {
    const { resources } = type.toObject(type.decode(await buffer(request)), { bytes: String });
    spans.push(...resources.flatMap(({ scopes }) => scopes.flatMap((scope) => scope.spans)));
    response.end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close());
  await once(server, "listening");
  return { spans, url: `http://127.0.0.1:${server.address().port}/v1/traces` };
}

test("an ensemble's step runs on a peer, and one trace follows the request there", SLOW, async () => {
  const { spans, url } = await collector();
  const tracing = ["--trace-url", url];
  const root = repository({
    "twice/config.pbtxt": `platform: "ensemble" max_batch_size: 4 ${tensor("input", "x", "FP32", -1)} ${tensor("output", "y", "FP32", -1)}
      ensemble_scheduling { ${step("add_sub", { a: "x", b: "x" }, { add: "y" })} }`,
  });
  const front = await serve([root, ...tracing], { env: { OTEL_BSP_SCHEDULE_DELAY: "50" } });
  expect((await fetch(`${front.http}/v2/models/twice/ready`)).status).toBe(400);
  const back = await serve([exampleModels, ...(await joining(front)), ...tracing]);
  await eventually(async () => expect(await readyModels(front)).toContain("add_sub"));

  const [trace, caller] = ["ab".repeat(16), "cd".repeat(8)];
  expect(
    await generate(front, "twice", { x: [1, 2] }, { traceparent: `00-${trace}-${caller}-01` }),
  ).toMatchObject({ y: [2, 4] });
  await generate(front, "twice", { x: 1 });
  back.child.kill("SIGTERM");
  await back.ended;
  const base64 = (hex) => Buffer.from(hex, "hex").toString("base64");
  const tree = (parent) =>
    Object.fromEntries(
      spans.filter((span) => span.parent === parent).map(({ name, id }) => [name, tree(id)]),
    );
  await eventually(() =>
    expect(tree(base64(caller))).toEqual({ twice: { add_sub: { add_sub: { queue: {}, compute: {} } } } }),
  );
  expect(spans.map((span) => span.trace)).toEqual(Array(5).fill(base64(trace)));

  await post(front, "models/twice/trace/setting", { trace_rate: "1", trace_count: "1" });
  for (const x of [1, 2]) await generate(front, "twice", { x });
  front.child.kill("SIGTERM");
  await front.ended;
  expect(spans.filter(({ name, parent }) => name === "twice" && !parent)).toHaveLength(1);
});

test("across the swarm a sequence stays with its peer", SLOW, async () => {
  const graph = new OnnxGraph("total");
  graph.output(
    "y",
    "INT32",
    ["n", 1],
    graph.node(
      "Add",
      ["x", "before"].map((name) => graph.input(name, "INT32", ["n", 1])),
    ),
  );
  const root = repository({
    "total/1/model.onnx": graph.toBytes(),
    "total/config.pbtxt": `max_batch_size: 4 ${tensor("input", "x", "INT32", 1)} ${tensor("output", "y", "INT32", 1)}
      sequence_batching { max_sequence_idle_microseconds: 100000000 state { input_name: "before" output_name: "y" data_type: TYPE_INT32 dims: 1 } }`,
  });
  const first = await serve([root]);
  const peers = [first, await serve([root, ...(await joining(first))])];
  const front = await serve(await joining(first));
  await eventually(async () => expect(await readyModels(front)).toEqual(["total"]));
  const served = async (node) =>
    (await (await fetch(`${node.http}/v2/models/total/stats`)).json()).model_stats[0].inference_count;
  async function run(x) {
    const totals = [];
    for (let turn = 0; turn < 5; turn++) {
      totals.push(
        (
          await generate(front, "total", {
            x,
            sequence_id: x,
            sequence_start: turn === 0,
            sequence_end: turn === 4,
          })
        ).y,
      );
    }
    expect(totals).toEqual([1, 2, 3, 4, 5].map((count) => count * x));
  }
  const deadline = Date.now() + 60_000;
  do await Promise.all(Array.from({ length: 24 }, (_, index) => run(index + 1)));
  while ((await Promise.all(peers.map(served))).includes(0) && Date.now() < deadline);
  expect(await Promise.all(peers.map(served))).not.toContain(0);
});
