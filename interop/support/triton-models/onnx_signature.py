"""Prints the inputs and outputs of an ONNX file as model config JSON, less a number of leading axes."""

import json
import sys

import onnxruntime

RENAMED = {"float": "FP32", "double": "FP64", "float16": "FP16"}
session = onnxruntime.InferenceSession(sys.argv[1])


def spec(tensor):
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    return {
        "name": tensor.name,
        "data_type": "TYPE_" + RENAMED.get(element, element.upper()),
        "dims": [size if isinstance(size, int) else -1 for size in tensor.shape[int(sys.argv[2]) :]],
    }


print(json.dumps({"input": [*map(spec, session.get_inputs())], "output": [*map(spec, session.get_outputs())]}))
