import triton_python_backend_utils as backend


class TritonPythonModel:
    def execute(self, requests):
        responses = []
        for request in requests:
            a = backend.get_input_tensor_by_name(request, "a").as_numpy()
            b = backend.get_input_tensor_by_name(request, "b").as_numpy()
            responses.append(backend.InferenceResponse([backend.Tensor("add", a + b), backend.Tensor("sub", a - b)]))
        return responses
