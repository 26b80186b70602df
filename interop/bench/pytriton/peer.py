"""Serves AddSub with PyTriton on the given HTTP and gRPC ports."""

import sys

import numpy as np
from pytriton.decorators import batch
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig, TritonSecurityConfig


@batch
def add_sub(a, b):
    return {"add": a + b, "sub": a - b}


def specs(*names):
    return [Tensor(name=name, dtype=np.float32, shape=(-1,)) for name in names]


http_port, grpc_port, instances = map(int, sys.argv[1:])
config = TritonConfig(
    http_address="127.0.0.1", http_port=http_port, grpc_address="127.0.0.1", grpc_port=grpc_port, allow_metrics=False
)
# perf_analyzer reads the statistics, which are closed by default.
with Triton(config=config, security_config=TritonSecurityConfig(restricted_endpoints=[])) as triton:
    triton.bind("add_sub", [add_sub] * instances, specs("a", "b"), specs("add", "sub"), config=ModelConfig(max_batch_size=64))
    triton.run()
    print("serving", flush=True)
    triton.serve()
