"""Prints the largest difference between served MiniLM and Python onnxruntime, for each protocol."""

import asyncio
import json
import sys

import numpy as np
import onnxruntime
from tritonclient.grpc import aio as grpc
from tritonclient.http import aio as http

path, http_address, grpc_address = sys.argv[1:]
session = onnxruntime.InferenceSession(path)
random = np.random.default_rng(1)


def feed(rows, length):
    ids = random.integers(1000, 30000, (rows, length))
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


feeds = [feed(1 + index % 3, (5, 24, 25, 60)[index % 4]) for index in range(32)]
expected = [session.run(["last_hidden_state"], each)[0] for each in feeds]


async def largest_difference(api, address):
    async def difference(arrays, reference):
        inputs = [api.InferInput(name, list(array.shape), "INT64").set_data_from_numpy(array) for name, array in arrays.items()]
        served = (await client.infer("all-MiniLM-L6-v2-tensors", inputs)).as_numpy("last_hidden_state")
        assert served.shape == reference.shape
        return np.abs(served - reference).max()

    async with api.InferenceServerClient(address) as client:
        alone = await difference(feeds[0], expected[0])
        return float(np.max([alone, *await asyncio.gather(*map(difference, feeds, expected))]))


print(json.dumps([asyncio.run(largest_difference(*pair)) for pair in ((http, http_address), (grpc, grpc_address))]))
