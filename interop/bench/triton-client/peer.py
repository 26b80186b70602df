"""Prints the AddSub calls per second of one form of tritonclient."""

import asyncio
import importlib
import queue
import sys
import time

import numpy as np

form, address, callers, elements, seconds = sys.argv[1:3] + [*map(int, sys.argv[3:5]), float(sys.argv[5])]
api = importlib.import_module("tritonclient." + form.removesuffix(".gevent").removesuffix(".stream"))
a = np.arange(elements, dtype=np.float32).reshape(1, elements, 1)
b = np.ones_like(a)


def inputs():
    return [api.InferInput(name, list(a.shape), "FP32").set_data_from_numpy(data) for name, data in (("a", a), ("b", b))]


def check(result):
    assert result.as_numpy("add")[0, -1, 0] == elements and result.as_numpy("sub")[0, -1, 0] == elements - 2


def call_until(client, deadline):
    count = 0
    while time.perf_counter() < deadline:
        check(client.infer("AddSub", inputs()))
        count += 1
    return count


async def await_until(client, deadline):
    count = 0
    while time.perf_counter() < deadline:
        check(await client.infer("AddSub", inputs()))
        count += 1
    return count


def run_blocking(deadline):
    return call_until(api.InferenceServerClient(address), deadline)


def run_greenlets(deadline):
    import gevent

    client = api.InferenceServerClient(address, concurrency=callers)
    return sum(job.get() for job in [gevent.spawn(call_until, client, deadline) for _ in range(callers)])


def run_stream(deadline):
    client, answers, count = api.InferenceServerClient(address), queue.SimpleQueue(), 0
    client.start_stream(lambda result, error: answers.put(result))
    for _ in range(callers):
        client.async_stream_infer("AddSub", inputs())
    while time.perf_counter() < deadline:
        check(answers.get())
        client.async_stream_infer("AddSub", inputs())
        count += 1
    client.stop_stream()
    return count + callers


async def run_tasks(deadline):
    async with api.InferenceServerClient(address) as client:
        return sum(await asyncio.gather(*(await_until(client, deadline) for _ in range(callers))))


def rate(duration):
    start = time.perf_counter()
    if form.endswith(".aio"):
        count = asyncio.run(run_tasks(start + duration))
    else:
        count = {"http.gevent": run_greenlets, "grpc.stream": run_stream}.get(form, run_blocking)(start + duration)
    return count / (time.perf_counter() - start)


rate(seconds / 4)
print(rate(seconds))
