"""Triton's side of every model. The parameter `does` names the behaviour; `models.js` has the same ones."""

import json
import os
import sys
import time

sys.path.append(os.environ["SITE_PACKAGES"])

import numpy as np
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, args):
        self.does = json.loads(args["model_config"])["parameters"]["does"]["string_value"]
        self.version = int(args["model_version"])
        self.calls = 0
        self.totals = {}

    def execute(self, requests):
        responses = []
        for request in requests:
            inputs = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
            responses.append(getattr(self, self.does)(request, **inputs))
        return None if self.does == "repeat" else responses

    def identity(self, request, x):
        return respond(y=x)

    def add_sub(self, request, a, b):
        return respond(add=a + b, sub=a - b)

    def optional(self, request, x, offset=0):
        return respond(y=x + offset)

    def ragged(self, request, x):
        return respond(y=x.sum(axis=1, keepdims=True, dtype=np.int32))

    def positive(self, request, x):
        return failure() if x.min() < 0 else respond(y=x)

    def versioned(self, request, x):
        return respond(y=x * self.version)

    def counted(self, request, x):
        self.calls += 1
        return respond(y=x + self.calls)

    def slow(self, request, x):
        time.sleep(x.item() / 1000)
        return respond(y=x)

    def text(self, request, text_input, count=np.ones(1)):
        parameters = sorted(json.loads(request.parameters()).items())
        words = [text_input.item().decode()] * int(count.item()) + [json.dumps(parameters, separators=(",", ":"))]
        return respond(text_output=np.array([" ".join(words)], dtype=object))

    def total(self, request, x, start, end, ready, corrid=np.zeros((1, 1), np.uint64)):
        key = request.correlation_id() if ready.item() else None
        self.totals[key] = x + (0 if start.item() else self.totals.get(key, 0))
        controls = np.array([[start.item(), end.item(), ready.item()]], dtype=np.int32)
        return respond(y=self.totals[key], controls=controls, id=corrid)

    def repeat(self, request, x):
        sender = request.get_response_sender()
        final = backend.TRITONSERVER_RESPONSE_COMPLETE_FINAL
        for value in x:
            if value < 0:
                return sender.send(failure(), flags=final)
            sender.send(respond(y=np.array([value])))
        sender.send(flags=final)


def respond(**outputs):
    return backend.InferenceResponse([backend.Tensor(name, value) for name, value in outputs.items()])


def failure():
    return backend.InferenceResponse([], error=backend.TritonError("a negative value"))
