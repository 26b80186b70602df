"""hivemind's side of the expert cases: a stock server, or its client's own coroutine."""

import asyncio
import os
import sys
import threading
import time

import hivemind
import numpy as np
import torch
from agent import LOOPBACK_ONLY, run
from hivemind.compression import serialize_torch_tensor
from hivemind.moe import ModuleBackend, Server
from hivemind.moe.client.expert import expert_forward, get_server_stub
from hivemind.p2p import P2P, PeerID
from hivemind.utils.tensor_descr import BatchTensorDescriptor

torch.set_num_threads(1)
state = {}


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def serve(folder, handlers):
    up, down = (torch.from_numpy(np.load(os.path.join(folder, f"{name}.npy"))) for name in ("up", "down"))
    experts = {"ffn.0": (lambda x: (x @ up).relu() @ down, len(up)), "relu.0": (torch.relu, 4096)}
    backends = {
        uid: ModuleBackend(uid, Function(function), args_schema=(BatchTensorDescriptor(width),), max_batch_size=4096)
        for uid, (function, width) in experts.items()
    }
    dht = hivemind.DHT(start=True, **LOOPBACK_ONLY)
    Server(dht, backends, num_connection_handlers=int(handlers), start=True)
    print("serving at", dht.get_visible_maddrs()[0], flush=True)
    threading.Event().wait()


async def connect(address):
    p2p = await P2P.create(initial_peers=[address], **LOOPBACK_ONLY)
    state["stub"] = get_server_stub(p2p, PeerID.from_base58(address.split("/")[-1]))


async def choose(name, shape, expected, **_):
    state.update(uid=name, x=torch.ones(shape), expected=expected)


async def load(seconds, callers):
    start, count, x = time.perf_counter(), 0, state["x"]

    async def caller():
        nonlocal count
        while time.perf_counter() - start < seconds:
            (y,) = await expert_forward(state["uid"], [x], [serialize_torch_tensor(x)], state["stub"])
            assert abs(y[-1, -1].item() - state["expected"]) < 1e-3
            count += 1

    await asyncio.gather(*(caller() for _ in range(callers)))
    return dict(rate=count / (time.perf_counter() - start), failures=0)


serve(*sys.argv[1:]) if sys.argv[1:] else run(globals())
