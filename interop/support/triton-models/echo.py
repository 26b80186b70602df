"""Returns each input `in_X` as the output `out_X`, and the request's parameters as `parameters`."""

import numpy as np
import triton_python_backend_utils as backend


class TritonPythonModel:
    def execute(self, requests):
        responses = []
        for request in requests:
            outputs = [backend.Tensor("out" + tensor.name()[2:], tensor.as_numpy()) for tensor in request.inputs()]
            outputs.append(backend.Tensor("parameters", np.array([request.parameters()], dtype=object)))
            responses.append(backend.InferenceResponse(outputs))
        return responses
