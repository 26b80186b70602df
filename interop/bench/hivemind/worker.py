"""hivemind's side of each case. worker.ts does the same work on Pollen."""

import asyncio
import itertools
import sys
import time
from typing import AsyncIterator

import hivemind
import torch
import uvloop
from agent import LOOPBACK_ONLY, describe, run
from hivemind.compression import deserialize_torch_tensor, serialize_torch_tensor
from hivemind.dht.node import DHTNode
from hivemind.p2p import P2P, P2PContext, PeerID, ServicerBase
from hivemind.proto.runtime_pb2 import ExpertInfo as Message
from hivemind.proto.runtime_pb2 import ExpertResponse
from hivemind.utils import get_dht_time

SMALL = Message(serialized_info=bytes(64))
state = {}
keys = itertools.count()


class Bench(ServicerBase):
    async def rpc_echo(self, request: Message, context: P2PContext) -> Message:
        return request

    async def rpc_chat(self, requests: AsyncIterator[Message], context: P2PContext) -> AsyncIterator[Message]:
        async for request in requests:
            yield request

    async def rpc_sink(self, requests: AsyncIterator[Message], context: P2PContext) -> Message:
        size = 0
        async for request in requests:
            size += len(request.serialized_info)
        return Message(serialized_info=str(size).encode())


async def serve():
    state["p2p"] = await P2P.create(**LOOPBACK_ONLY)
    await Bench().add_p2p_handlers(state["p2p"])
    return await describe(state["p2p"])


async def connect(address):
    p2p = await P2P.create(initial_peers=[address], **LOOPBACK_ONLY)
    state["stub"] = Bench.get_stub(p2p, PeerID.from_base58(address.split("/")[-1]))
    assert await state["stub"].rpc_echo(SMALL) == SMALL


async def rate(step, seconds, callers=1):
    start, count = time.perf_counter(), 0

    async def loop():
        nonlocal count
        while time.perf_counter() - start < seconds:
            await step()
            count += 1

    await asyncio.gather(*(loop() for _ in range(callers)))
    return count / (time.perf_counter() - start)


async def echo():
    assert len((await state["stub"].rpc_echo(SMALL)).serialized_info) == 64


async def unary(seconds, callers):
    return await rate(echo, seconds, callers)


async def round_trips(seconds):
    requests = asyncio.Queue()

    async def source():
        while request := await requests.get():
            yield request

    replies = await state["stub"].rpc_chat(source())

    async def step():
        requests.put_nowait(SMALL)
        assert len((await anext(replies)).serialized_info) == 64

    result = await rate(step, seconds)
    requests.put_nowait(None)
    assert [reply async for reply in replies] == []
    return result


async def bulk(seconds, part_bytes):
    part, start, sent = Message(serialized_info=bytes(part_bytes)), time.perf_counter(), 0

    async def source():
        nonlocal sent
        while time.perf_counter() - start < seconds:
            sent += part_bytes
            yield part

    assert int((await state["stub"].rpc_sink(source())).serialized_info) == sent
    return sent / 1e6 / (time.perf_counter() - start)


async def latencies_in_bulk(seconds, part_bytes):
    transfer, latencies = asyncio.create_task(bulk(seconds, part_bytes)), []
    while not transfer.done():
        start = time.perf_counter()
        await echo()
        latencies.append((time.perf_counter() - start) * 1000)
    await transfer
    return latencies


async def start_dht(peers):
    # Each hivemind.DHT is a process of its own.
    state["others"] = [await asyncio.to_thread(hivemind.DHT, start=True, **LOOPBACK_ONLY)]
    addresses = state["others"][0].get_visible_maddrs()
    for _ in range(peers - 2):
        state["others"].append(await asyncio.to_thread(hivemind.DHT, addresses, start=True, **LOOPBACK_ONLY))
    state["dht"] = await DHTNode.create(initial_peers=addresses, **LOOPBACK_ONLY)


async def dht_store(seconds, callers):
    async def step():
        state["last key"] = key = next(keys)
        assert await state["dht"].store(key, key, get_dht_time() + 600)

    return await rate(step, seconds, callers)


async def dht_get(seconds, callers):
    stored = itertools.cycle(range(state["last key"]))

    async def step():
        key = next(stored)
        assert (await state["dht"].get(key, latest=True)).value == key

    return await rate(step, seconds, callers)


async def codec(seconds, compression, shape, wire=False):
    tensor = state.setdefault(str(shape), torch.randn(shape))

    async def step():
        message = serialize_torch_tensor(tensor, compression)
        if wire:
            [message] = ExpertResponse.FromString(ExpertResponse(tensors=[message]).SerializeToString()).tensors
        state["decoded"] = deserialize_torch_tensor(message)

    result = await rate(step, seconds)
    assert (state["decoded"] - tensor).square().mean().sqrt() < 0.05
    return result * tensor.numel() * 4 / 1e6


async def prepare(job, size, **options):
    """Makes one of the jobs in wide.py ready for `once`."""
    import wide

    state["once"] = await getattr(wide, job)(state, size, **options)


async def once():
    await state["once"]()


async def first_call(address):
    await connect(address)
    print("answered", flush=True)
    await asyncio.Future()


uvloop.run(first_call(sys.argv[1])) if sys.argv[1:] else run(globals())
