"""Sends every case to the server at HTTP_ADDRESS and GRPC_ADDRESS, and prints the outcomes by name."""

import json
import mmap
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.shared_memory import SharedMemory

from inference import AB, GROUPS, SCORES, x
from wire import HEADER_LENGTH, Grpc, Http, raw, tensor

http, binary = Http(sys.argv[1], False), Http(sys.argv[1], True)
rpc, typed = Grpc(sys.argv[2], False), Grpc(sys.argv[2], True)
ENCODINGS = {"JSON": http, "binary": binary, "gRPC": rpc, "typed gRPC": typed}
PROTOCOLS = {"HTTP": binary, "gRPC": rpc}
PAGE = mmap.PAGESIZE
SIZE = PAGE + 128


def pick(*keys):
    return lambda reply: {key: reply[key] for key in keys if key in reply}


def inference():
    for encoding, wire in ENCODINGS.items():
        for group in GROUPS:
            yield from ((f"{encoding}: {name}", outcome) for name, outcome in group(wire.infer))
    for name, wire in {"JSON": http, **PROTOCOLS}.items():
        yield f"{name}: FP16", wire.infer("echo_FP16", x([0.5, 65504], "FP16"))
    for name, wire in {"JSON": http, "typed gRPC": typed}.items():
        yield f"{name}: an integer out of range", wire.infer("echo_INT8", x([300], "INT8"))
    yield "gRPC: a version that is no number", rpc.infer("versioned", x([1]), version="x")
    for model in ("echo_FP32", "scalars", "add_sub"):
        reply = binary.send("POST", f"/v2/models/{model}/infer", bytes(range(4)), {HEADER_LENGTH: 0})
        yield f"a body without JSON for {model}", binary.read(*reply)


def streams():
    def stream(*calls, metadata=()):
        return rpc.stream([rpc.request(model, x(data), **more) for model, data, more in calls], metadata)

    final = {"triton_enable_empty_final_response": True}
    for data in ([1, 2, 3], [4], [], [1, -1, 2], [[1]]):
        yield f"stream of {data}", stream(("repeat", data, {"id": "a"}))
        yield f"stream of {data}, final response", stream(("repeat", data, final))
    for data in ([1, 2, 3], []):
        # In Triton it is a race whether an ensemble's last response is the final one, or an empty one follows.
        outcome = stream(("doubled", data, final))
        outputs = [reply["outputs"] for reply in outcome["replies"] if reply["outputs"]]
        yield f"stream of an ensemble {data}", {**outcome, "replies": [*outputs, outcome["replies"][-1]["final"]]}
    yield "stream in order", stream(*[("positive", [[value]], {"id": str(value)}) for value in range(20)])
    yield "stream past an unknown model", stream(("absent", [1], {}), ("positive", [[1]], {}))
    yield "stream past a failure", stream(("positive", [[-1]], {}), ("positive", [[1]], {}))
    yield "stream ended by a failure", stream(("positive", [[-1]], {}), metadata=[("triton_grpc_error", "true")])
    steps = [{"sequence_id": 3, "sequence_start": turn == 0, "sequence_end": turn == 9} for turn in range(10)]
    yield "stream of a sequence", stream(*[("total", [[2]], step) for step in steps])
    yield "stream with classification", rpc.stream([rpc.request("scores", SCORES, {"y": {"classification": 1}})])


def generate():
    bodies = [
        ("text", {"text_input": "hi"}),
        ("text", {"text_input": ["hi"], "count": 2}),
        ("text", {"text_input": "hi", "stream": False, "parameters": {"top_k": 4, "stop": "."}}),
        ("text", {"text_input": "hi", "parameters": {"count": 3}}),
        ("text", {"text_input": "hi", "stop": ["."]}),
        ("text", {"text_input": "hi", "parameters": 1}),
        ("text", {"text_input": ["a", "b"]}),
        ("text", {"text_input": 5}),
        ("text", {"count": 1}),
        ("text", "{"),
        ("absent", {"x": 1}),
        ("add_sub", {"a": [1, 2], "b": [0.5, 4]}),
        ("scores", {"x": [1, 2, 3, 4]}),
        ("scores", {"x": [1, 2, 3]}),
        ("echo_BOOL", {"x": True}),
        ("echo_INT64", {"x": [2**63 - 1, 0]}),
        ("versioned/versions/1", {"x": 2}),
        ("positive", {"x": -1}),
        ("total", {"x": 4, "sequence_id": 8, "sequence_start": True, "sequence_end": True}),
        *[("repeat", {"x": data}) for data in ([1], [1, 2], [1, -1], [-1])],
        ("checked", {"x": 3}),
    ]
    for path in ("generate", "generate_stream"):
        for model, body in bodies:
            yield f"{path} of {model} {json.dumps(body)}", http.call(f"/models/{model}/{path}", body)
        yield f"{path} by GET", http.call(f"/models/text/{path}")


def descriptions():
    metadata = pick("name", "versions", "inputs", "outputs")
    fields = pick("name", "max_batch_size", "input", "output", "response_cache", "version_policy")
    config = lambda reply: {**fields(reply), "steps": reply.get("ensemble_scheduling", {}).get("step")}
    for model in ("add_sub", "optional", "reshaped", "scores", "versioned", "total", "repeat", "diamond", "cached", "absent"):
        yield f"HTTP: metadata of {model}", http.call(f"/models/{model}", keep=metadata)
        yield f"gRPC: metadata of {model}", rpc.call("ModelMetadata", metadata, name=model)
        yield f"HTTP: config of {model}", http.call(f"/models/{model}/config", keep=config)
        yield f"gRPC: config of {model}", rpc.call("ModelConfig", lambda reply: config(reply["config"]), name=model)
    yield "an ensemble of a decoupled step", http.call("/models/doubled/config", keep=pick("platform", "model_transaction_policy"))
    for version in "1", "3":
        yield f"HTTP: readiness of version {version}", http.call(f"/models/versioned/versions/{version}/ready")
        yield f"gRPC: readiness of version {version}", rpc.call("ModelReady", name="versioned", version=version)
    yield "the server's name", http.call("", keep=pick("name"))

    def counts(reply):
        [model] = reply["model_stats"]
        tallies = {key: model["inference_stats"][key]["count"] for key in ("success", "cache_hit", "cache_miss")}
        return {**pick("inference_count", "execution_count")(model), **tallies}

    for model in ("cached", "warmed", "reshaped"):
        yield f"statistics of {model}", http.call(f"/models/{model}/stats", keep=counts)
    check = rpc.channel.unary_unary("/grpc.health.v1.Health/Check")
    yield "gRPC health", {"status": "OK", "reply": check(b"", timeout=60).hex()}


def shared_memory():
    memory, results = SharedMemory(create=True, size=SIZE), SharedMemory(create=True, size=128)
    key = f"/{memory.name}"
    without_key = lambda regions: sorted([each["name"], int(each.get("offset", 0)), int(each["byte_size"])] for each in regions)
    controls = {
        "HTTP": (
            lambda name, **region: http.call(f"/systemsharedmemory/region/{name}/register", region),
            lambda name: http.call(f"/systemsharedmemory{name and f'/region/{name}'}/status", keep=without_key),
            lambda name: http.call(f"/systemsharedmemory{name and f'/region/{name}'}/unregister", ""),
        ),
        "gRPC": (
            lambda name, **region: rpc.call("SystemSharedMemoryRegister", name=name, **region),
            lambda name: rpc.call("SystemSharedMemoryStatus", lambda reply: without_key(reply.get("regions", {}).values()), name=name),
            lambda name: rpc.call("SystemSharedMemoryUnregister", name=name),
        ),
    }

    def at(region, size, offset=0):
        return {"shared_memory_region": region, "shared_memory_byte_size": size, "shared_memory_offset": offset}

    def cases(infer, register, status, unregister):
        def add_sub(a, outputs=None):
            memory.buf[:] = raw(AB[0]).ljust(SIZE, b"\0")
            results.buf[:] = bytes(128)
            return {**infer("add_sub", [tensor("a", "FP32", None, [2, 2], **a), AB[1]], outputs), "memory": results.buf.hex()}

        yield "register", register("in", key=key, offset=0, byte_size=64)
        yield "register at an offset", register("later", key=key, offset=PAGE, byte_size=128)
        yield "unregister that", unregister("later")
        yield "register another", register("out", key=f"/{results.name}", byte_size=128)
        yield "register twice", register("in", key=key, byte_size=64)
        yield "register an absent key", register("none", key=f"{key}-absent", byte_size=64)
        yield "register too much", register("large", key=key, byte_size=SIZE + 1)
        for name in ("", "in", "none"):
            yield f"status of '{name}'", status(name)
        yield "input", add_sub(at("in", 16))
        yield "input at an offset", add_sub(at("in", 16, 4))
        yield "input and outputs", add_sub(at("in", 16), {"add": at("out", 64), "sub": at("out", 16, 64)})
        yield "one output of two", add_sub(at("in", 16), {"add": at("out", 16), "sub": {}})
        yield "input of a wrong size", add_sub(at("in", 12))
        yield "input past its region", add_sub(at("in", 16, 56))
        yield "input in an unknown region", add_sub(at("none", 16))
        yield "output with too little room", add_sub(at("in", 16), {"add": at("out", 8)})
        yield "output in an unknown region", add_sub(at("in", 16), {"add": at("none", 16)})
        yield "output with classification", add_sub(at("in", 16), {"add": {**at("out", 64), "classification": 1}})
        for name in ("in", "none", ""):
            yield f"unregister '{name}'", unregister(name)
            yield f"status after '{name}'", status("")

    try:
        for protocol, wire in PROTOCOLS.items():
            yield from ((f"{protocol} shared memory: {name}", outcome) for name, outcome in cases(wire.infer, *controls[protocol]))
    finally:
        memory.unlink()
        results.unlink()
    yield "HTTP CUDA memory: status", http.call("/cudasharedmemory/status")
    yield "HTTP CUDA memory: unregister", http.call("/cudasharedmemory/unregister", "")
    yield "gRPC CUDA memory: status", rpc.call("CudaSharedMemoryStatus")


def settings():
    yield "log settings", http.call("/logging")
    changes = [{"log_info": False}, {"log_info": True, "log_format": "ISO8601"}, {"log_format": "x"}, {"log_info": 1}]
    for change in [*changes, {"log_verbose_level": "1"}, {"log_file": "x"}, {"unknown": 1}]:
        yield f"log settings {json.dumps(change)}", http.call("/logging", change)
    yield "gRPC: log settings", rpc.call("LogSettings", settings={"log_warning": {"bool_param": False}})
    yield "gRPC: a log setting of a wrong type", rpc.call("LogSettings", settings={"log_info": {"uint32_param": 1}})
    rates = pick("trace_level", "trace_rate", "trace_count")
    yield "trace mode", http.call("/trace/setting", keep=pick("trace_mode"))
    changes = [{"trace_rate": "5"}, {"trace_count": "3"}, {"trace_rate": None}, {"trace_rate": "x"}, {"trace_rate": 5}]
    for scope in ("", "/models/add_sub", "/models/absent"):
        yield f"trace settings of '{scope}'", http.call(f"{scope}/trace/setting", keep=rates)
        for change in [*changes, {"trace_level": ["OFF"]}, {"trace_level": ["LOUD"]}, {"trace_file": "x"}]:
            yield f"trace settings of '{scope}' {json.dumps(change)}", http.call(f"{scope}/trace/setting", change, rates)
    for value in (["9"], [], ["x"]):
        outcome = rpc.call("TraceSetting", lambda reply: rates(reply["settings"]), model_name="scores", settings={"trace_rate": {"value": value}})
        yield f"gRPC: trace rate {value}", outcome


def limits():
    def crowd(wire, model):
        """Each request takes longer than the queue timeout, and there are more than the queue holds."""
        with ThreadPoolExecutor(12) as pool:
            return {"status": sorted(set(pool.map(lambda _: wire.infer(model, x([[600]]))["status"], range(12))))}

    for protocol, wire in PROTOCOLS.items():
        yield f"{protocol}: a full queue", crowd(wire, "slow")
        yield f"{protocol}: a queue timeout", crowd(wire, "impatient")
    size = 65 * 2**20
    head = json.dumps({"inputs": [{"name": "x", "datatype": "UINT8", "shape": [size], "parameters": {"binary_data_size": size}}]})
    reply, _ = binary.send("POST", "/v2/models/echo_UINT8/infer", head[:-1].encode() + b',"parameters":{"binary_data_output":true}}' + bytes(size), {HEADER_LENGTH: len(head) + 41})
    yield "HTTP: a body of 65 MiB", {"status": reply.status}
    for megabytes in (65, 513):
        # The wrong dtype spares the model, so a message that is let in comes back as INVALID_ARGUMENT.
        outcome = rpc.call("ModelInfer", model_name="positive", inputs=[{"name": "x", "datatype": "UINT8", "shape": [megabytes * 2**20]}], raw_input_contents=[bytes(megabytes * 2**20)])
        yield f"gRPC: a message of {megabytes} MiB", outcome


def repository():
    def ready(*models):
        return {"status": [http.call(f"/models/{model}/ready")["status"] for model in models]}

    names = lambda models: sorted([model["name"], model["version"]] for model in models)
    yield "HTTP: index", http.call("/repository/index", {"ready": True}, names)
    yield "gRPC: index", rpc.call("RepositoryIndex", lambda reply: names(reply["models"]), ready=True)
    change = lambda action, model, **parameters: http.call(f"/repository/models/{model}/{action}", {"parameters": parameters})
    for model in ("labelled", "scores", "absent"):
        yield f"unload {model}", change("unload", model)
    yield "readiness after unloading", ready("labelled", "scores")
    yield "inference after unloading", http.infer("scores", SCORES)
    yield "load an ensemble", change("load", "labelled")
    yield "readiness of its step", ready("labelled", "scores")
    yield "unload with dependents", change("unload", "labelled", unload_dependents=True)
    yield "readiness of the dependents", ready("labelled", "scores")
    yield "HTTP: load an unknown model", change("load", "absent")
    yield "gRPC: load an unknown model", rpc.call("RepositoryModelLoad", model_name="absent")
    yield "load with a broken config", change("load", "positive", config="{")
    yield "inference after a failed reload", http.infer("positive", x([[1]]))
    yield "load files without a config", change("load", "positive", **{"file:1/model.onnx": "AA=="})
    config = http.call("/models/positive/config")["reply"]
    yield "load with another config", change("load", "positive", config=json.dumps({**config, "max_batch_size": 9, "dynamic_batching": {}}))
    yield "inference under that config", http.infer("positive", x([[1]] * 9))


GROUPS_OF_CASES = [inference, streams, generate, descriptions, shared_memory, settings, limits, repository]
print(json.dumps({name: outcome for group in GROUPS_OF_CASES for name, outcome in group()}))
