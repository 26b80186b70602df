"""Prints the status and message that a server gives to each of a set of bad gRPC requests."""

import json
import sys

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

stub = service_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(sys.argv[1]))


def tensor(name, **changes):
    return {"name": name, "datatype": "FP32", "shape": [1, 2, 1], **changes}


def infer(sizes=(8, 8), a=None, **changes):
    fields = {"model_name": "AddSub", "inputs": [tensor("a", **(a or {})), tensor("b")], **changes}
    return stub.ModelInfer, service_pb2.ModelInferRequest(raw_input_contents=map(bytes, sizes), **fields)


def typed(**contents):
    return infer((), inputs=[tensor("a", contents=contents), tensor("b", contents={"fp32_contents": [1, 2]})])


CALLS = {
    "a good request": infer(),
    "good typed contents": typed(fp32_contents=[1, 2]),
    "unknown model": infer(model_name="Absent"),
    "unknown version": infer(model_version="2"),
    "version that is no number": infer(model_version="x"),
    "input 'a': wrong shape": infer(a={"shape": [1, 1, 2]}),
    "input 'a': wrong rank": infer(a={"shape": [1, 2]}),
    "input 'a': negative size": infer(a={"shape": [1, -2, 1]}),
    "input 'a': wrong dtype": infer(a={"datatype": "INT32"}),
    "input 'a': unknown dtype": infer(a={"datatype": "FP33"}),
    "input 'a': too few bytes": infer((4, 8)),
    "input 'a': too many bytes": infer((12, 8)),
    "input 'a': batch too large": infer((68, 68), inputs=[tensor(name, shape=[17, 1, 1]) for name in "ab"]),
    "input 'a': given twice": infer((8, 8, 8), inputs=[*map(tensor, "aab")]),
    "input 'a': raw and typed": infer(a={"contents": {"fp32_contents": [1, 2]}}),
    "input 'a': too few typed values": typed(fp32_contents=[1]),
    "input 'a': values of another type": typed(int_contents=[1, 2]),
    "input 'b': another batch size": infer(a={"shape": [2, 1, 1]}),
    "input 'b': missing": infer((8,), inputs=[tensor("a")]),
    "input 'b': no raw contents": infer((8,)),
    "input 'c': unknown": infer(inputs=[*map(tensor, "ac")]),
    "output 'c': unknown": infer(outputs=[{"name": "c"}]),
    "reserved parameter": infer(parameters={"triton_x": {"bool_param": True}}),
    "priority as text": infer(parameters={"priority": {"string_param": "high"}}),
    "negative priority": infer(parameters={"priority": {"int64_param": -1}}),
    "metadata of an unknown model": (stub.ModelMetadata, service_pb2.ModelMetadataRequest(name="Absent")),
    "config of an unknown model": (stub.ModelConfig, service_pb2.ModelConfigRequest(name="Absent")),
    "statistics of an unknown model": (stub.ModelStatistics, service_pb2.ModelStatisticsRequest(name="Absent")),
    "readiness of an unknown model": (stub.ModelReady, service_pb2.ModelReadyRequest(name="Absent")),
    "load outside explicit mode": (stub.RepositoryModelLoad, service_pb2.RepositoryModelLoadRequest(model_name="AddSub")),
}


def outcome(method, request):
    try:
        method(request, timeout=60)
        return {"status": "OK"}
    except grpc.RpcError as error:
        return {"status": error.code().name, "message": error.details()}


print(json.dumps({name: outcome(*call) for name, call in CALLS.items()}))
