"""The cases that each of the four encodings runs: JSON, binary HTTP, raw gRPC and typed gRPC."""

import math
import time

import numpy as np
from wire import tensor

INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
EDGES = {
    **{dtype: [int(np.iinfo(dtype.lower()).min), 1, int(np.iinfo(dtype.lower()).max)] for dtype in INTEGERS},
    "BOOL": [True, False, True],
    "FP32": [0.1, -0.0, 3.4e38, 1e-45],
    "FP64": [0.1, -0.0, 1.7e308, 5e-324],
    "BYTES": ["", 'a "quote"\n', "日本語 🐝"],
}
AB = [tensor("a", "FP32", [[1, 2], [3, 4]]), tensor("b", "FP32", [[10, 20], [30, 40]])]
SCORES = [tensor("x", "FP32", [[0.25, -1, 7.5, 2], [4, 3, 2, 1e-7]])]


def x(data, dtype="INT32"):
    return [tensor("x", dtype, data)]


def tensors(infer):
    for dtype, values in EDGES.items():
        yield f"{dtype} at its limits", infer(f"echo_{dtype}", x(values, dtype))
        yield f"{dtype} with one element", infer(f"echo_{dtype}", x(values[1:2], dtype))
        yield f"{dtype} where another type is due", infer("echo_FP16", x(values, dtype))
        yield f"{dtype} with too few elements", infer(f"echo_{dtype}", [tensor("x", dtype, values, [9])])
    yield "no elements", infer("echo_FP32", x([], "FP32"))
    yield "NaN and infinities", infer("echo_FP32", x([math.nan, math.inf, -math.inf], "FP32"))


def requests(infer):
    yield "a batch", infer("add_sub", AB)
    yield "inputs in another order", infer("add_sub", AB[::-1])
    yield "an id", infer("add_sub", AB, id="é 1")
    yield "one output", infer("add_sub", AB, {"sub": {}})
    yield "an unknown output", infer("add_sub", AB, {"product": {}})
    yield "the largest batch", infer("positive", x([[1]] * 8))
    yield "too large a batch", infer("positive", x([[1]] * 9))
    yield "an empty batch", infer("positive", [tensor("x", "INT32", [], [0, 1])])
    yield "no batch axis", infer("positive", x([1]))
    yield "a model that fails", infer("positive", x([[-1]]))
    yield "a priority and a timeout", infer("add_sub", AB, priority=3, timeout=10**7)
    yield "a sequence id for a model without sequences", infer("add_sub", AB, sequence_id=5, sequence_start=True)
    yield "parameters", infer("text", [tensor("text_input", "BYTES", ["hi"])], count=-3, flag=True, word="x")
    for version in ("", "1", "2", "3"):
        yield f"version '{version}'", infer("versioned", x([21]), version=version)


def config_features(infer):
    pair = x([[1, 2], [3, 4]], "FP32")
    yield "an optional input left out", infer("optional", pair)
    yield "an optional input given", infer("optional", [*pair, tensor("offset", "FP32", [[1, 1], [2, 2]])])
    yield "an optional input of a wrong shape", infer("optional", [*pair, tensor("offset", "FP32", [[1], [2]])])
    yield "only an optional input", infer("optional", [tensor("offset", "FP32", [[1, 1]])])
    yield "reshape", infer("reshaped", x(np.arange(24).reshape(2, 2, 2, 3).tolist()))
    yield "reshape given the inner shape", infer("reshaped", x(np.arange(6).reshape(1, 1, 6).tolist()))
    yield "reshape to scalars", infer("scalars", x([[1], [2], [3]]))
    yield "a ragged input", infer("ragged", x([[1, 2, 3]]))
    yield "calls made by warm-up", infer("warmed", x([0]))
    for turn, value in enumerate((0, 100, 0)):
        yield f"response cache, turn {turn}", infer("cached", x([value]))


def classification(infer):
    for count in (0, 1, 3, 4, 9, -1, "2"):
        yield f"classification of {count!r}", infer("scores", SCORES, {"y": {"classification": count}})
    # Triton 2.51 crashes when it is asked to classify BYTES.
    for dtype in ("INT8", "UINT64", "INT64", "FP64", "BOOL"):
        yield f"classification of {dtype}", infer(f"echo_{dtype}", x(EDGES[dtype][:3], dtype), {"y": {"classification": 2}})
    yield "classification of one output of two", infer("add_sub", AB, {"add": {"classification": 1}, "sub": {}})
    yield "classification with the labels of a step", infer("labelled", SCORES, {"y": {"classification": 2}})


def ensembles(infer):
    yield "ensemble", infer("diamond", AB, id="7")
    yield "ensemble, one output", infer("diamond", AB, {"left": {}})
    yield "ensemble, an inner tensor", infer("diamond", AB, {"sum": {}})
    yield "ensemble, a missing input", infer("diamond", AB[:1])
    yield "ensemble in an ensemble", infer("nested", x([[1], [2]]))
    yield "ensemble with a step that fails", infer("nested", x([[1], [-2]]))
    yield "ensemble of steps with and without a batch axis", infer("mixed", x([5]))
    yield "ensemble without its sequence", infer("running", x([[1]]))
    for turn in range(3):
        flags = {"sequence_start": turn == 0, "sequence_end": turn == 2}
        yield f"ensemble in a sequence, turn {turn}", infer("running", x([[5]]), sequence_id=77, **flags)


def sequences(infer):
    def step(model, id, value=1, **flags):
        return infer(model, x([[value]]), sequence_id=id, **{f"sequence_{flag}": on for flag, on in flags.items()})

    for model, first, second in (("total", 1, 2**63 - 1), ("total_by_name", "a", "b")):
        yield f"{model}: no id", infer(model, x([[1]]), sequence_start=True)
        yield f"{model}: no start", step(model, first)
        yield f"{model}: start", step(model, first, 10, start=True)
        yield f"{model}: another start", step(model, second, 200, start=True)
        yield f"{model}: middle", step(model, first, 3)
        yield f"{model}: two rows", infer(model, x([[1], [2]]), sequence_id=first)
        yield f"{model}: start again", step(model, first, 4, start=True)
        yield f"{model}: end", step(model, first, end=True)
        yield f"{model}: after the end", step(model, first)
        yield f"{model}: another end", step(model, second, end=True)
        yield f"{model}: start and end", step(model, first, start=True, end=True)
        yield f"{model}: a flag that is text", step(model, first, start="yes")
    yield "sequence id 0", step("total", 0, start=True)
    yield "an empty sequence id", step("total_by_name", "", start=True)
    yield "text for a numeric sequence id", step("total", "a", start=True, end=True)
    yield "a sequence about to be idle", step("forgetful", 9, start=True)
    time.sleep(1)
    yield "a sequence that was idle", step("forgetful", 9)
    yield "a decoupled model without a stream", infer("repeat", x([1]))


GROUPS = [tensors, requests, config_features, classification, ensembles, sequences]
