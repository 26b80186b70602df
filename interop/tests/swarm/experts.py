"""A stock hivemind server, and what torch says that its experts answer."""

import os
import sys
import threading

import hivemind
import numpy as np
import torch
from agent import LOOPBACK_ONLY
from hivemind.moe import ModuleBackend, Server
from hivemind.moe.server.layers import name_to_block
from hivemind.proto.runtime_pb2 import CompressionType
from hivemind.utils.tensor_descr import BatchTensorDescriptor as Descriptor

WIDTH = 32


class Gate(torch.nn.Module):
    def forward(self, x, *, gate):
        return x * gate.sigmoid(), x.sum(1, keepdim=True)


def save(name, tensor):
    np.save(os.path.join(sys.argv[1], name), tensor.detach().numpy())


torch.manual_seed(0)
torch.set_num_threads(1)
ffn = name_to_block["ffn"](WIDTH)
for size, rows in dict(small=3, large=20_000).items():
    x, gradient = torch.randn(rows, WIDTH, requires_grad=True), torch.randn(rows, WIDTH)
    y = ffn(x)
    for name, tensor in dict(x=x, y=y, dy=gradient, dx=torch.autograd.grad(y, x, gradient)[0]).items():
        save(f"{size}-{name}", tensor)

plain, half = Descriptor(WIDTH), Descriptor(WIDTH, compression=CompressionType.FLOAT16)
backends = {
    "ffn.0": dict(module=ffn, args_schema=(plain,)),
    "half.0": dict(module=ffn, args_schema=(half,), outputs_schema=half),
    "gate.0": dict(module=Gate(), args_schema=(plain,), kwargs_schema=dict(gate=plain)),
}
dht = hivemind.DHT(start=True, **LOOPBACK_ONLY)
server = Server(dht, {uid: ModuleBackend(uid, max_batch_size=2**15, **each) for uid, each in backends.items()})
# The server forks its handler while its announcer may hold tempfile's lock, and the child then waits for ever.
announcer, server.dht_handler_thread = server.dht_handler_thread, threading.Thread()
server.run_in_background()
announcer.start()
while None in hivemind.moe.get_experts(dht, list(backends)):
    pass
print("serving at", dht.get_visible_maddrs()[0], flush=True)
threading.Event().wait()
