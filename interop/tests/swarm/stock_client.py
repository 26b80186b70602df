"""Sends a .npy file to a model over both of Triton's protocols with a bid, and saves the answers."""

import sys

import numpy as np
from tritonclient import grpc, http

http_address, grpc_address, model, stem = sys.argv[1:]
x = np.load(f"{stem}-x.npy")
# gRPC goes first: nothing has named the model to this node yet.
for name, api, address in [("grpc", grpc, grpc_address), ("http", http, http_address)]:
    tensor = api.InferInput("input_0", list(x.shape), "FP32").set_data_from_numpy(x)
    reply = api.InferenceServerClient(address).infer(model, [tensor], parameters={"dust": 1})
    np.save(f"{stem}-{name}.npy", reply.as_numpy("output_0"))
