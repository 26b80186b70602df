import { expect, test } from "vitest";
import { checkLimit, PollenError, toPollenError } from "../src/index.js";

const limit = { name: "maxRows", max: 4, unit: "rows" };

test("a limit admits its maximum and names itself past it", () => {
  expect(() => checkLimit("the batch", 4, limit)).not.toThrow();
  expect(() => checkLimit("the batch", 5, limit)).toThrow(
    "the batch has 5 rows, over the limit of 4 (maxRows)",
  );
  expect(() => checkLimit("the batch", Number.NaN, limit)).toThrow(PollenError);
});

test("abort reasons keep their meaning", async () => {
  const timeout = AbortSignal.timeout(1);
  await new Promise((resolve) => timeout.addEventListener("abort", resolve));
  expect(toPollenError(timeout.reason).code).toBe("DEADLINE_EXCEEDED");
  expect(toPollenError(AbortSignal.abort().reason).code).toBe("CANCELLED");
  expect(toPollenError("text")).toMatchObject({ code: "INTERNAL", message: "text" });
});
