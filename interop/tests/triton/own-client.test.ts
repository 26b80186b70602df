import { join } from "node:path";
import { fromValues } from "@pollen-ml/tensor-serialization";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { expect, onTestFinished, test } from "vitest";
import { repositoryRoot } from "../../support/paths.js";
import { startPollen } from "../../support/pollen.js";

test.each(["http", "grpc"])(
  "ModelClient and a node over %s: own rows, own errors, a clean stop",
  async (protocol) => {
    const pollen = await startPollen([join(repositoryRoot, "examples/models"), "--token", "secret"]);
    onTestFinished(() => pollen.stop());
    const headers = { authorization: "Bearer secret" };
    const client = await ModelClient.connect(`${protocol}://${pollen[protocol]}`, "add_sub", { headers });
    onTestFinished(() => client.close());

    const wrong = fromValues("INT32", [1], [1]);
    async function caller(_, number) {
      for (let round = 0; round < 50; round++) {
        if ((number + round) % 10 === 0) {
          await expect(client.inferSample([wrong, wrong])).rejects.toMatchObject({
            code: "INVALID_ARGUMENT",
          });
        }
        const { add } = await client.inferSample([
          [number, 0],
          [0, round],
        ]);
        expect([...add.data]).toEqual([number, round]);
      }
    }
    await Promise.all(Array.from({ length: 100 }, caller));
    expect(await client.infer([[[1]], [[2]]], { requestId: "x" })).toMatchObject({
      id: "x",
      parameters: undefined,
    });

    await pollen.service.stop();
    expect(pollen.service.process.exitCode).toBe(0);
    await expect(client.inferSample([1, 2])).rejects.toMatchObject({ code: "UNAVAILABLE" });
  },
);
