"""hivemind's own tensor and msgpack codecs. Bytes travel as base64."""

from base64 import b64decode, b64encode

import hivemind.compression.base
import torch
from agent import run
from hivemind.compression import deserialize_torch_tensor, serialize_torch_tensor
from hivemind.dht.storage import DictionaryDHTValue
from hivemind.proto import runtime_pb2
from hivemind.utils import MSGPackSerializer
from hivemind.utils.streaming import combine_from_streaming, split_for_streaming
from hivemind.utils.tensor_descr import BatchTensorDescriptor


def text(data):
    return b64encode(data).decode()


def parse(encoded):
    return runtime_pb2.Tensor.FromString(b64decode(encoded))


def show(tensor):
    values = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return dict(
        dtype=str(tensor.dtype),
        shape=list(tensor.shape),
        requiresGrad=tensor.requires_grad,
        values=values.detach().double().flatten().tolist(),
    )


async def encode(dtype, shape, compression, legacy_bfloat16=True):
    hivemind.compression.base.USE_LEGACY_BFLOAT16 = legacy_bfloat16
    torch.manual_seed(0)
    dtype = getattr(torch, dtype)
    if dtype.is_floating_point or dtype.is_complex:
        tensor = (torch.randn(shape, dtype=dtype) * 3 + 1).to(dtype)
    else:
        tensor = torch.randint(0, 2 if dtype == torch.bool else 100, shape).to(dtype)
    message = serialize_torch_tensor(tensor, compression)
    return dict(
        message=text(message.SerializeToString()),
        original=text(serialize_torch_tensor(tensor).SerializeToString()),
        decoded=show(deserialize_torch_tensor(message)),
    )


async def decode(message):
    return show(deserialize_torch_tensor(parse(message)))


async def resplit(parts, chunk_bytes):
    whole = combine_from_streaming(map(parse, parts))
    return [text(part.SerializeToString()) for part in split_for_streaming(whole, chunk_bytes)]


async def pack_examples():
    dictionary = DictionaryDHTValue()
    dictionary.store("a", b"\x01", 4e9)
    descriptor = BatchTensorDescriptor(3, 4, dtype=torch.float16, layout=torch.strided, compression=2)
    numbers = [0, 64, 127, 128, -32, -33, 2**32, -(2**31) - 1, 2**63, 5.0, 0.5]
    examples = [(1, (), [(2,)]), numbers, {"é": None, "b": b"\x00", "c": True}, {1: 2}, dictionary, descriptor]
    return [text(MSGPackSerializer.dumps(example)) for example in examples]


async def unpack(data):
    return repr(MSGPackSerializer.loads(b64decode(data)))


run(globals())
