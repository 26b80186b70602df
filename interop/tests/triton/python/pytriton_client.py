"""Prints what PyTriton's clients get from both forms of AddSub."""

import asyncio
import json
import sys

import numpy as np
from pytriton.client import AsyncioModelClient, FuturesModelClient, ModelClient
from pytriton.client.exceptions import PyTritonClientError

url = sys.argv[1]
a, b = np.float32([[1], [2]]), np.float32([[10], [20]])


def error_of(call, *args):
    try:
        call(*args)
    except PyTritonClientError as error:
        return type(error).__name__


async def infer_async():
    async with AsyncioModelClient(url, "AddSub") as client:
        return await client.infer_sample(a, b)


seen = {"asyncio": asyncio.run(infer_async())}
with ModelClient(url, "AddSub", "1", lazy_init=False) as client:
    seen["max_batch_size"] = client.model_config.max_batch_size
    seen["sample"] = client.infer_sample(a, b, parameters={"note": "x"}, headers={"x-note": "y"})
    seen["batch"] = client.infer_batch(a=a[:, None], b=b[:, None])
    seen["wrong_dtype"] = error_of(client.infer_sample, a.astype(np.int32), b)
with ModelClient(url, "AddSubNoBatch") as client:
    seen["unbatched_sample"] = client.infer_sample(a[0], b[0])
    seen["unbatched_batch"] = error_of(client.infer_batch, a, b)
with FuturesModelClient(url, "AddSub") as client:
    seen["future"] = client.infer_sample(a, b).result()
with ModelClient(url, "Absent") as client:
    seen["absent"] = error_of(client.wait_for_model, 2)
print(json.dumps(seen, default=np.ndarray.tolist))
