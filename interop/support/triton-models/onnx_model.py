"""Runs each of Triton's batches as one call to onnxruntime."""

import json

import numpy as np
import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        parameters = {key: value["string_value"] for key, value in config["parameters"].items()}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(parameters["threads"])
        options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(parameters["path"], options)
        self.batching = config["max_batch_size"] > 0
        self.inputs = [spec["name"] for spec in config["input"]]
        self.outputs = [spec["name"] for spec in config["output"]]

    def execute(self, requests):
        columns = [
            [backend.get_input_tensor_by_name(request, name).as_numpy() for request in requests] for name in self.inputs
        ]
        feed = {name: parts[0] if len(parts) == 1 else np.concatenate(parts) for name, parts in zip(self.inputs, columns)}
        results = self.session.run(self.outputs, feed)
        if not self.batching:
            return [self.respond(results)]
        responses, start = [], 0
        for part in columns[0]:
            responses.append(self.respond([result[start : start + len(part)] for result in results]))
            start += len(part)
        return responses

    def respond(self, results):
        return backend.InferenceResponse([backend.Tensor(*pair) for pair in zip(self.outputs, results)])
