import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { exampleModels, pollen, scratch, serve } from "./harness.js";

const addSubFile = join(exampleModels, "add_sub/1/model.onnx");
const status = async (node) => (await fetch(`${node.http}/pollen/status`)).json();

function configFile(contents) {
  const path = join(scratch(), "pollen.yaml");
  writeFileSync(path, contents);
  return path;
}

async function expectRefusal(args, cause, env) {
  const { code, stdout, stderr } = await pollen(["serve", "--data-dir", scratch(), ...args], { env });
  expect({ code, stdout, stderr }).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^error: .*\n$/),
  });
  expect(stderr).toContain(cause);
}

test("flags win over the environment, and that over the config file", async () => {
  const config = configFile("\uFEFFmodels: [beside.onnx]\r\n\r\nThreads: 3\r\n");
  cpSync(addSubFile, join(config, "../beside.onnx"));
  const env = { POLLEN_THREADS: "5" };
  expect(await status(await serve(["--config", config]))).toMatchObject({
    threads: 3,
    models: [{ name: "beside" }],
  });
  expect((await status(await serve(["--config", config], { env }))).threads).toBe(5);
  expect((await status(await serve(["--config", config, "--threads", "7"], { env }))).threads).toBe(7);
});

test("null and an empty variable set nothing, and variables of other programs are left alone", async () => {
  const config = configFile('{ "token": null, "threads": 3 }');
  const env = { POLLEN_THREADS: "", POLLEN_TOKEN: "", POLLEN_PORT: "tcp://pollen:8000", POLLEN_JOB_ID: "a" };
  expect((await status(await serve(["--config", config], { env }))).threads).toBe(3);
});

test("~ in the file is the home folder", async () => {
  const home = scratch();
  cpSync(addSubFile, join(home, "mine.onnx"));
  const node = await serve(["--config", configFile("models: ~/mine.onnx")], { env: { HOME: home } });
  expect((await status(node)).models).toMatchObject([{ name: "mine" }]);
});

test.each([
  ["false", 400],
  ["0", 400],
  ["Yes", 200],
])("a switch whose variable says %s wins over the file", async (value, expected) => {
  const env = { POLLEN_ALLOW_JOB_WEBHOOKS: value };
  const node = await serve(["--config", configFile(`allow-job-webhooks: ${expected !== 200}`)], { env });
  const response = await fetch(`${node.dashboard.url}/api/jobs/`, {
    method: "POST",
    headers: { authorization: `Bearer ${node.dashboard.token}`, "content-type": "application/json" },
    body: JSON.stringify({ entrypoint: "true", metadata: { "pollen.webhook": `${node.http}/v2` } }),
  });
  expect(response.status).toBe(expected);
});

test.each([
  [["--htp-port", "1"], "unknown option '--htp-port' (Did you mean --http-port?)"],
  [["--http-port", "65536"], "'--http-port <port>' argument '65536' is invalid"],
  [["--dashboard-host", ""], "--dashboard-host: the value is empty"],
  [["--config", "missing.yaml"], "missing.yaml: ENOENT"],
])("a bad flag is named: %j", (args, cause) => expectRefusal(args, cause));

test.each([
  [{ POLLEN_HTP_PORT: "1" }, "POLLEN_HTP_PORT: no such option; did you mean POLLEN_HTTP_PORT?"],
  [{ POLLEN_THREADS: "many" }, "from env 'POLLEN_THREADS' is invalid"],
  [{ POLLEN_ALLOW_SHARED_MEMORY: "never" }, "POLLEN_ALLOW_SHARED_MEMORY: expected true or false"],
])("a bad variable is named: %j", (env, cause) => expectRefusal([], cause, env));

test.each([
  ['{ "http_port": "many" }', "'http_port': Expected a whole number from 0 to 65535"],
  ["htp-port: 1", "'htp-port': no such option"],
  ["device: tpu", "'device': Allowed choices are cpu, cuda"],
  ["threads: 1\nThreads: 2", "'Threads': it is set twice"],
  ["host: [", "line 1"],
  [Buffer.from("\uFEFFthreads: 1", "utf16le"), "utf-8"],
])("a bad config file names its fault: %#", (text, cause) =>
  expectRefusal(["--config", configFile(text)], cause),
);

test.each([
  ["--http-port", [], "HTTP on 127.0.0.1:PORT: the port is in use"],
  ["--grpc-port", [], "gRPC on 127.0.0.1:PORT: the port is in use"],
  ["--metrics-port", [], "metrics on 127.0.0.1:PORT: the port is in use"],
  ["--dashboard-port", [], "127.0.0.1:PORT: it is in use; choose another with --dashboard-port"],
  ["--p2p-port", [], "127.0.0.1:PORT: the port is in use; choose another with --p2p-port"],
  ["--p2p-port", ["--open-swarm"], "the port is in use; choose another with --p2p-port"],
])("a busy %s stops the start %j", async (flag, others, cause) => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const { port } = server.address();
  await expectRefusal([exampleModels, flag, `${port}`, ...others], cause.replace("PORT", port));
});

test("a data directory that cannot be made or written stops the start", async () => {
  await expectRefusal(["--data-dir", join(addSubFile, "data")], "choose another with --data-dir");

  const { dataDir, child, ended } = await serve([]);
  child.kill("SIGTERM");
  await ended;
  chmodSync(dataDir, 0o500);
  // Permissions stop root only without this capability.
  const asUser = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] : [];
  const [command, ...args] = [...asUser, process.execPath, join(import.meta.dirname, "../bin/pollen.js")];
  const ports = ["http", "grpc", "metrics", "dashboard"].map((name) => `--${name}-port=0`);
  const { status, stderr } = spawnSync(command, [...args, "serve", "--data-dir", dataDir, ...ports], {
    timeout: 30_000,
  });
  chmodSync(dataDir, 0o700);
  expect([status, `${stderr}`]).toEqual([
    1,
    expect.stringMatching(/^error: cannot use .*permission denied.*\n$/),
  ]);
});

test("a second node on a directory is refused and does the first no harm, until that one is killed", async () => {
  const { dataDir, child, ended } = await serve([]);
  await expectRefusal(["--data-dir", dataDir], "another node is using it");
  expect(existsSync(join(dataDir, "node.json"))).toBe(true);
  child.kill("SIGKILL");
  await ended;
  await serve([], { dataDir });
});

test("a model that is not there stops the start", async () => {
  await expectRefusal(["./missing.onnx"], "'./missing.onnx' is not a file, a folder or a hub id");
  await expectRefusal([scratch()], "holds no model");
});
