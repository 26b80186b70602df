"""Sends one request over either protocol, and reduces the reply to its status, shapes and values."""

import http.client
import json
import struct

import grpc
import numpy as np
from google.protobuf.json_format import MessageToDict
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import triton_to_np_dtype

HEADER_LENGTH = "Inference-Header-Content-Length"
CONTENTS = {"BOOL": "bool", "INT64": "int64", "UINT64": "uint64", "FP32": "fp32", "FP64": "fp64", "BYTES": "bytes"}


def tensor(name, datatype, data, shape=None, **parameters):
    """Without `data`, the parameters say where the elements are."""
    entry = {"name": name, "datatype": datatype, "shape": list(np.shape(data) if shape is None else shape)}
    return {**entry, "data": None if data is None else np.array(data, dtype=object).ravel().tolist(), "parameters": parameters}


def raw(entry):
    if entry["datatype"] != "BYTES":
        return np.array(entry["data"], dtype=triton_to_np_dtype(entry["datatype"])).tobytes()
    elements = [text if isinstance(text, bytes) else text.encode() for text in entry["data"]]
    return b"".join(struct.pack("<I", len(element)) + element for element in elements)


def summary(reply, contents):
    outputs = {
        output["name"]: [output["datatype"], [int(size) for size in output.get("shape", [])], content]
        for output, content in zip(reply.get("outputs", []), contents)
    }
    return {"model": [reply.get("model_name"), reply.get("model_version")], "id": reply.get("id"), "outputs": outputs}


class Http:
    def __init__(self, address, binary):
        self.address, self.binary = address, binary

    def send(self, method, path, body=None, headers={}):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        return response, response.read()

    def call(self, path, body=None, keep=lambda reply: reply, method=None):
        response, text = self.send(method or ("GET" if body is None else "POST"), f"/v2{path}", body)
        if response.status != 200 or not text:
            return {"status": response.status}
        if "event-stream" not in response.getheader("Content-Type", ""):
            return {"status": 200, "reply": keep(json.loads(text))}
        events = [json.loads(line[6:]) for line in text.decode().split("\n\n") if line]
        return {"status": 200, "events": ["error" if "error" in event else keep(event) for event in events]}

    def infer(self, model, inputs, outputs=None, version="", id="", **parameters):
        entries, tail = [], b""
        for entry in inputs:
            entry = {**entry, "parameters": dict(entry["parameters"])}
            if self.binary and entry["data"] is not None:
                tail += raw(entry)
                entry["parameters"]["binary_data_size"] = len(raw(entry))
            if self.binary or entry["data"] is None:
                del entry["data"]
            entries.append(entry)
        body = {"inputs": entries, "parameters": {**parameters, "binary_data_output": self.binary}, **({"id": id} if id else {})}
        if outputs:
            binary = lambda given: {} if "shared_memory_region" in given else {"binary_data": self.binary}
            body["outputs"] = [{"name": name, "parameters": {**binary(given), **given}} for name, given in outputs.items()]
        head = json.dumps(body).encode()
        path = f"/v2/models/{model}{version and f'/versions/{version}'}/infer"
        return self.read(*self.send("POST", path, head + tail, {HEADER_LENGTH: len(head)} if self.binary else {}))

    def read(self, response, body):
        if response.status != 200:
            return {"status": response.status}
        offset = int(response.getheader(HEADER_LENGTH, len(body)))
        reply, contents = json.loads(body[:offset]), []
        for output in reply.get("outputs", []):
            size = output.get("parameters", {}).get("binary_data_size", 0)
            contents.append(raw(output).hex() if "data" in output else body[offset : offset + size].hex())
            offset += size
        return {"status": 200, **summary(reply, contents)}


def parameter_map(parameters):
    def field(value):
        if isinstance(value, int) and value >= 2**63:
            return "uint64_param"
        return {bool: "bool_param", int: "int64_param", float: "double_param", str: "string_param"}[type(value)]

    return {key: {field(value): value} for key, value in parameters.items()}


def plain(message):
    return MessageToDict(message, preserving_proto_field_name=True)


class Grpc:
    def __init__(self, address, typed):
        self.channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
        self.stub, self.typed = service_pb2_grpc.GRPCInferenceServiceStub(self.channel), typed

    def call(self, method, keep=lambda reply: reply, **fields):
        try:
            reply = getattr(self.stub, method)(getattr(service_pb2, f"{method}Request")(**fields), timeout=120)
            return {"status": "OK", "reply": keep(plain(reply))}
        except grpc.RpcError as error:
            return {"status": error.code().name}

    def request(self, model, inputs, outputs=None, version="", id="", **parameters):
        message = service_pb2.ModelInferRequest(model_name=model, model_version=version, id=id, parameters=parameter_map(parameters))
        for entry in inputs:
            datatype, data = entry["datatype"], entry["data"]
            added = message.inputs.add(name=entry["name"], datatype=datatype, shape=entry["shape"], parameters=parameter_map(entry["parameters"]))
            if data is not None and self.typed:
                field = CONTENTS.get(datatype, "uint" if datatype[0] == "U" else "int")
                getattr(added.contents, f"{field}_contents").extend([text.encode() for text in data] if field == "bytes" else data)
            elif data is not None:
                message.raw_input_contents.append(raw(entry))
        for name, given in (outputs or {}).items():
            message.outputs.add(name=name, parameters=parameter_map(given))
        return message

    def read(self, reply):
        contents = [content.hex() for content in reply.raw_output_contents]
        return {**summary(plain(reply), contents + [""] * len(reply.outputs)), "entries": len(contents)}

    def infer(self, *args, **kwargs):
        try:
            return {"status": "OK", **self.read(self.stub.ModelInfer(self.request(*args, **kwargs), timeout=120))}
        except grpc.RpcError as error:
            return {"status": error.code().name}

    def stream(self, requests, metadata=()):
        replies = []
        try:
            for reply in self.stub.ModelStreamInfer(iter(requests), timeout=120, metadata=metadata):
                response = reply.infer_response
                final = response.parameters["triton_final_response"].bool_param
                if final and not response.outputs:
                    response.ClearField("model_version")  # Triton leaves it out unless the request names one.
                replies.append("error" if reply.error_message else {**self.read(response), "final": final})
            return {"status": "OK", "replies": replies}
        except grpc.RpcError as error:
            return {"status": error.code().name, "replies": replies}
