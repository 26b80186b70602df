"""Calls a Pollen node's `add_sub` with stock hivemind, and prints what it saw."""

import json
import sys

import hivemind
import torch
from agent import LOOPBACK_ONLY

dht = hivemind.DHT(sys.argv[1:], start=True, **LOOPBACK_ONLY)
expert, missing = hivemind.moe.get_experts(dht, ["add_sub.1", "absent.1"])
report = dict(kind=type(expert).__name__, missing=missing)
# Beam search reads these records, so ours must have the form of a stock server's.
grid = lambda key: [(subkey, type(item.value).__name__, item.value[0]) for subkey, item in dht.get(key).value.items()]
report["grid"] = grid("ffn.0.") + grid("add_sub.1.")
for name, width in dict(unary=4, streamed=2**18).items():
    a, b = torch.randn(2, 8, width)
    add, sub = expert(a, b)
    report[name] = torch.equal(add, a + b) and torch.equal(sub, a - b)
try:
    expert(torch.ones(1, 2, requires_grad=True), torch.ones(1, 2))[0].sum().backward()
except Exception as error:
    report["backward"] = str(error)
print("report", json.dumps(report), flush=True)
