import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { abortListeners } from "../src/index.js";

test("many callbacks share one listener, and those still there run on abort", () => {
  const controller = new AbortController();
  const callbacks = Array.from({ length: 20 }, () => vi.fn());
  for (const callback of callbacks) abortListeners(controller.signal).add(callback);
  expect(getEventListeners(controller.signal, "abort")).toHaveLength(1);
  abortListeners(controller.signal).delete(callbacks[0]);
  controller.abort();
  expect(callbacks.map(({ mock }) => mock.calls.length)).toEqual([0, ...Array(19).fill(1)]);
});

test("a signal with no callback left has no listener, and can take one again", () => {
  const controller = new AbortController();
  const callback = vi.fn();
  const listeners = abortListeners(controller.signal).add(callback);
  listeners.delete(callback);
  expect(getEventListeners(controller.signal, "abort")).toEqual([]);
  listeners.add(callback);
  controller.abort();
  expect(callback).toHaveBeenCalledOnce();
});
