import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fromValues, toNpy, toSafetensors } from "@pollen-ml/tensor-serialization";
import { describe, expect, it } from "vitest";
import { WebSocket } from "ws";
import { gate, openServer, scratch, TOKEN } from "./harness.js";

const authorization = `Bearer ${TOKEN}`;

describe("access", () => {
  it("is checked on every route, and only signing in needs no token", async () => {
    const { routes, call, run, manager } = await openServer({
      pageFolder: scratch({ "index.html": "", "assets/a": "" }),
    });
    await run("true", { submission_id: "a" });
    const open = [];
    expect(routes.length).toBeGreaterThan(40);
    for (const { method, url } of [...routes, { method: "GET", url: "/unknown" }]) {
      const statusWith = async (headers) =>
        (await call(method, url.replace(/:\w+|\*/g, "a"), undefined, headers)).status;
      expect(await statusWith({ authorization, origin: "http://localhost:3000" }), url).toBe(403);
      expect(await statusWith({ authorization, host: "rebound.test" }), url).toBe(403);
      if ((await statusWith({})) !== 401) open.push(url);
      else expect(await statusWith({ authorization: "Bearer wrong" }), url).toBe(403);
    }
    expect(new Set(open)).toEqual(new Set(["/", "/assets/:name", "/api/authentication_mode"]));
    expect(manager.list()).toHaveLength(1);
    expect((await call("GET", "/assets/..%2Findex.html")).status).toBe(404);
  });

  it.each([
    ["a", {}, 401],
    ["a", { authorization, origin: "http://other.test" }, 403],
    ["a", { authorization, host: "rebound.test" }, 403],
    ["unknown", { authorization }, 404],
  ])("is checked before a WebSocket to job %s opens (%j)", async (id, headers, status) => {
    const { url, run } = await openServer();
    await run("true", { submission_id: "a" });
    const [, response] = await once(
      new WebSocket(`${url}/api/jobs/${id}/logs/tail`, { headers }),
      "unexpected-response",
    );
    expect(response.statusCode).toBe(status);
    await text(response);
  });

  it("takes the token from Ray's other header and from the cookie", async () => {
    const { call } = await openServer();
    const [cookie] = (await call("POST", "/api/authenticate")).headers["set-cookie"];
    expect(cookie).toMatch(/HttpOnly; SameSite=Strict/);
    for (const headers of [
      { cookie: `ray-authentication-token=other; ${cookie.split(";")[0]}` },
      { cookie: `ray-authentication-token=${TOKEN}` },
      { "x-ray-authorization": authorization },
    ]) {
      expect((await call("GET", "/api/version", undefined, headers)).body.version).toBe("4");
    }
  });
});

it("serves the page that is built into the package, with scripts from itself only", async () => {
  const { call } = await openServer();
  const { body, headers } = await call("GET", "/");
  expect(headers["content-security-policy"]).toContain("default-src 'self'");
  const script = await call("GET", body.match(/src="\.(.*?)"/)[1]);
  expect(script.body).toContain("Sign in to Pollen");
});

describe("Ray's API", () => {
  it("answers with exactly the keys and statuses that its SDK expects", async () => {
    const { call, manager } = await openServer();
    const job = { entrypoint: gate().wait, job_id: "a", runtime_env: null };
    expect((await call("POST", "/api/jobs/", job)).body).toEqual({ job_id: "a", submission_id: "a" });
    expect((await call("POST", "/api/jobs/", job)).status).toBe(500);
    expect((await call("DELETE", "/api/jobs/a")).status).toBe(500);
    for (const body of ["{", "[]", { entrypoint: 1 }, undefined])
      expect((await call("POST", "/api/jobs/", body)).status).toBe(400);
    expect(
      (
        await call("POST", "/api/jobs/a/stop", undefined, {
          authorization,
          "content-type": "application/json",
        })
      ).body,
    ).toEqual({ stopped: true });
    await manager.waitUntilFinished("a");
    expect(Object.keys((await call("GET", "/api/jobs/a/logs")).body)).toEqual(["logs"]);
    expect((await call("DELETE", "/api/jobs/a")).body).toEqual({ deleted: true });
    expect(await call("GET", "/api/jobs/a")).toMatchObject({ status: 404, body: "Job a does not exist" });
  });

  it("takes an odd id without making a path of it", async () => {
    const { client, dataDirectory } = await openServer();
    const submissionId = `..odd id; $(x) 名前 ${"é".repeat(150)}`;
    await client.submitJob({ entrypoint: 'echo "$POLLEN_JOB_ID"', submissionId });
    expect(await text(client.tailJobLogs(submissionId))).toContain(`\n${submissionId}\n`);
    expect(readdirSync(dataDirectory, { recursive: true }).join()).not.toContain("odd");
    await expect(client.getJobLogs("../../jobs.sqlite")).rejects.toMatchObject({ code: "NOT_FOUND" });
    await expect(client.submitJob({ entrypoint: "true", submissionId })).rejects.toMatchObject({
      code: "ALREADY_EXISTS",
    });
  });
});

describe("Ray's first routes", () => {
  const spec = (entrypoint) => ({ job_spec: { entrypoint, runtime_env: {}, metadata: {} } });

  it("keep stdout and stderr apart in their envelope", async () => {
    const { call, manager, logOf } = await openServer();
    const { body } = await call("POST", "/submit", {
      ...spec("echo ' out'; echo err >&2; echo more; echo"),
      job_id: null,
    });
    const { job_id } = body.data.data;
    expect(body).toEqual({ result: true, msg: `Submitted job ${job_id}`, data: { data: { job_id } } });
    await manager.waitUntilFinished(job_id);
    const status = {
      result: true,
      msg: `Queried status for job ${job_id}`,
      data: { data: { job_status: "SUCCEEDED" } },
    };
    expect((await call("GET", "/status", { job_id })).body).toEqual(status);
    expect((await call("GET", `/status?job_id=${job_id}`)).body).toEqual(status);
    expect((await call("GET", "/logs", { job_id })).body).toEqual({
      result: true,
      msg: `Logs returned for job ${job_id}`,
      data: { data: { stdout: " out\nmore", stderr: "err" } },
    });
    expect((await logOf(job_id)).split("\n")).toEqual(expect.arrayContaining([" out", "err", "more"]));
  });

  it("do not hold a flood of empty lines in memory to trim it", async () => {
    const { call, run } = await openServer();
    const { id } = await run("yes '' | head -c 4000000");
    const { stdout } = (await call("GET", "/logs", { job_id: id })).body.data.data;
    expect(stdout.length).toBeGreaterThan(2_000_000);
  });

  it("say when there is no log yet, and answer every mistake with 500", async () => {
    const { call, submit } = await openServer({ maxRunning: 1 });
    await submit("ahead", gate().wait);
    await call("POST", "/submit", { ...spec("true"), job_id: "a" });
    const { stdout, stderr } = (await call("GET", "/logs", { job_id: "a" })).body.data.data;
    expect([stdout, stderr]).toEqual(["No stdout log available yet.", "No stderr log available yet."]);
    for (const request of [
      ["POST", "/submit", {}],
      ["POST", "/submit", "{"],
      ["GET", "/status", { job_id: "b" }],
      ["GET", "/logs", "{"],
    ]) {
      expect(await call(...request)).toMatchObject({
        status: 500,
        body: { result: false, msg: expect.any(String), data: {} },
      });
    }
  });
});

describe("outputs", () => {
  it("are listed and downloaded, and only from inside their folder", async () => {
    const { run, client, call } = await openServer();
    const outside = join(scratch({ private: "private" }), "private");
    const { id } = await run(
      `cd "$POLLEN_OUTPUT_DIR"; mkdir d; echo '<script>' > 'd/a #%.html'; ln -s d/a* latest; ln -s ${outside} leak; mkfifo pipe`,
    );
    expect((await client.listOutputs(id)).files).toMatchObject([
      { path: "d/a #%.html", bytes: 9 },
      { path: "latest" },
    ]);
    expect(await text(await client.downloadOutput(id, "d/a #%.html"))).toBe("<script>\n");
    expect(
      await call("GET", `/api/jobs/${id}/outputs/latest`, undefined, { authorization, range: "bytes=1-6" }),
    ).toMatchObject({
      status: 206,
      body: "script",
      headers: {
        "content-disposition": "attachment",
        "content-security-policy": expect.stringContaining("sandbox"),
      },
    });
    for (const path of ["leak", "pipe", "d", "../log.0", "..%2Flog.0", "%00", outside]) {
      expect((await call("GET", `/api/jobs/${id}/outputs/${path}`)).status, path).toBe(404);
    }
  });

  it("show the corner of tensors", async () => {
    const { run, call, manager } = await openServer();
    const { id } = await run("true");
    const preview = async (name, bytes) => {
      writeFileSync(join(manager.outputs(id).folder, name), bytes);
      return (await call("GET", `/api/jobs/${id}/tensors/${name}`)).body;
    };
    const counting = (dtype, shape) =>
      fromValues(
        dtype,
        shape,
        Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, index) => index),
      );
    const [wide] = await preview("a.npy", toNpy(counting("FP32", [3, 4, 100])));
    expect(wide).toMatchObject({ dtype: "FP32", shape: [3, 4, 100] });
    expect([wide.rows.length, wide.rows[7].join()]).toEqual([8, "700,701,702,703,704,705,706,707,708,709"]);

    const columnMajor = Buffer.from(toNpy(counting("INT64", [2, 3])));
    columnMajor.write("True ", columnMajor.indexOf("False"));
    expect((await preview("f.npy", columnMajor))[0].rows).toEqual([
      ["0", "2", "4"],
      ["1", "3", "5"],
    ]);

    const tensors = {
      half: fromValues("BF16", [2], [0.5, -2]),
      scalar: counting("UINT8", []),
      empty: counting("FP32", [0, 3]),
    };
    const rows = Object.fromEntries(
      (await preview("m.safetensors", toSafetensors(tensors))).map(({ name, rows }) => [name, rows]),
    );
    expect(rows).toEqual({ half: [["0.5", "-2"]], scalar: [["0"]], empty: [] });
    expect(await preview("bad.npy", "text")).toMatch(/not a .npy file/);
  });
});
