"""Python's side of the wide timings. Each job makes its input and returns the call to time."""

import io
import os
import uuid

import numpy
import torch
from hivemind.compression import deserialize_torch_tensor, serialize_torch_tensor
from hivemind.proto.runtime_pb2 import ExpertInfo as Message
from hivemind.utils import MSGPackSerializer, get_dht_time


async def echo(state, size):
    message = Message(serialized_info=os.urandom(size))

    async def call():
        assert await state["stub"].rpc_echo(message) == message

    return call


async def chat(state, size, message_bytes):
    message = Message(serialized_info=os.urandom(message_bytes))

    async def source():
        for _ in range(size):
            yield message

    async def call():
        assert sum([reply == message async for reply in await state["stub"].rpc_chat(source())]) == size

    return call


async def dht_value(state, size):
    value = os.urandom(size)

    async def call():
        key = uuid.uuid4().hex
        assert await state["dht"].store(key, value, get_dht_time() + 3)
        assert (await state["dht"].get(key, latest=True)).value == value

    return call


async def dht_keys(state, size):
    async def call():
        keys = [uuid.uuid4().hex for _ in range(size)]
        assert all((await state["dht"].store_many(keys, keys, get_dht_time() + 60)).values())
        found = await state["dht"].get_many(keys, sufficient_expiration_time=float("inf"))
        assert all(found[key].value == key for key in keys)

    return call


async def dht_subkeys(state, size):
    key, subkeys = uuid.uuid4().hex, [f"worker-{index}" for index in range(size)]
    await state["dht"].store_many([key] * size, subkeys, get_dht_time() + 600, subkeys=subkeys)

    async def call():
        assert len((await state["dht"].get(key, latest=True)).value) == size

    return call


def timed(work):
    async def call():
        work()

    return call


def load(array):
    """Reads the array from a .npy file into row-major, native order."""
    file = io.BytesIO()
    numpy.save(file, array)
    return lambda: numpy.ascontiguousarray(numpy.load(io.BytesIO(file.getvalue())), array.dtype.newbyteorder("="))


async def npy_round_trip(state, size):
    array = numpy.arange(size, dtype="i2")
    return timed(lambda: load(array)())


async def npy_fortran(state, size):
    return timed(load(numpy.asfortranarray(numpy.arange(size, dtype="f4").reshape(-1, 100))))


async def npy_big_endian(state, size):
    return timed(load(numpy.arange(size, dtype=">f8")))


async def npy_unicode(state, size):
    read = load(numpy.array([f"слово {index}" for index in range(size)], dtype="U16"))
    return timed(lambda: [text.encode() for text in read().tolist()])


async def msgpack_records(state, size):
    records = [{"id": index, "name": f"узел {index}", "load": index / 7, "tags": ["a", "b"]} for index in range(size)]
    return timed(lambda: MSGPackSerializer.loads(MSGPackSerializer.dumps(records)))


async def msgpack_numbers(state, size):
    numbers = [index + 0.5 for index in range(size)]
    return timed(lambda: MSGPackSerializer.loads(MSGPackSerializer.dumps(numbers)))


async def codec(state, size, compression, width, dtype):
    tensor = torch.sin(torch.arange(size) * 0.7).reshape(-1, width).to(getattr(torch, dtype))
    return timed(lambda: deserialize_torch_tensor(serialize_torch_tensor(tensor, compression)))
