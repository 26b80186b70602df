"""Runs one named check with one form of tritonclient. A check that fails raises."""

import asyncio
import importlib
import inspect
import json
import queue
import sys

import numpy as np
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

check_name, form, address = sys.argv[1:4]
api = importlib.import_module("tritonclient." + form)
IS_GRPC = form.startswith("grpc")
AS_JSON = {"as_json": True} if IS_GRPC else {}
random = np.random.default_rng(1)


class Client:
    """Lets the same checks drive the blocking clients and the asyncio ones."""

    def __init__(self):
        self.stock = api.InferenceServerClient(address)

    def __getattr__(self, name):
        async def call(*args, **options):
            result = getattr(self.stock, name)(*args, **options)
            return await result if inspect.isawaitable(result) else result

        return call


def tensor(name, array, datatype="FP32", **options):
    return api.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, **options)


def operands(*shape, **options):
    a, b = random.random((2, *shape), dtype=np.float32)
    return [tensor("a", a, **options), tensor("b", b, **options)], {"add": a + b, "sub": a - b}


def expect_outputs(result, expected):
    for name, array in expected.items():
        np.testing.assert_array_equal(result.as_numpy(name), array, err_msg=name, strict=True)


def extremes(datatype):
    dtype = triton_to_np_dtype(datatype)
    if datatype == "BYTES":
        return np.array(["é".encode(), b"", b'"NaN"'], dtype=object)
    if datatype == "BOOL":
        return np.array([True, False])
    if datatype.startswith("FP"):
        return np.array([np.finfo(dtype).max, np.finfo(dtype).tiny, 0.1, np.nan, -np.inf], dtype=dtype)
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype=dtype)


async def echo_samples(client, model="Echo"):
    return {spec["datatype"]: extremes(spec["datatype"]) for spec in (await client.get_model_metadata(model, **AS_JSON))["inputs"]}


async def refusal(call):
    try:
        await call
    except InferenceServerException as error:
        return error.message()
    raise AssertionError("the call was not refused")


async def health_and_metadata(client):
    assert await client.is_server_live() and await client.is_server_ready()
    assert await client.is_model_ready("AddSub") and await client.is_model_ready("AddSub", "1")
    assert not await client.is_model_ready("AddSub", "2") and not await client.is_model_ready("Absent")
    assert "binary_tensor_data" in (await client.get_server_metadata(**AS_JSON))["extensions"]
    metadata = await client.get_model_metadata("AddSub", **AS_JSON)
    assert metadata["versions"] == ["1"] and [*map(int, metadata["inputs"][0]["shape"])] == [-1, -1, 1]
    config = await client.get_model_config("AddSub", **AS_JSON)
    config = config.get("config", config)
    assert config["max_batch_size"] == 16 and [*map(int, config["input"][0]["dims"])] == [-1, 1]
    assert "dynamic_batching" in config and "sequence_batching" not in config
    assert "Absent" in await refusal(client.get_model_metadata("Absent"))


async def binary(client):
    for model, shape in (("AddSub", (3, 5, 1)), ("AddSub", (2, 500_000, 1)), ("AddSubNoBatch", (1,))):
        inputs, expected = operands(*shape)
        expect_outputs(await client.infer(model, inputs), expected)
    result = await client.infer(model, inputs, "1", [api.InferRequestedOutput("sub")], request_id="é", parameters={"x": 1})
    response = result.get_response(**AS_JSON)
    assert (response["id"], response["model_version"], result.as_numpy("add")) == ("é", "1", None)
    expect_outputs(result, {"sub": expected["sub"]})


async def every_dtype(client):
    samples = await echo_samples(client)
    result = await client.infer("Echo", [tensor(f"in_{name}", array, name) for name, array in samples.items()])
    expect_outputs(result, {f"out_{name}": array for name, array in samples.items()})


async def json_tensors(client):
    samples = await echo_samples(client)
    inputs = [tensor(f"in_{name}", array, name, binary_data=name == "FP16") for name, array in samples.items()]
    outputs = [api.InferRequestedOutput(f"out_{name}", binary_data=name == "FP16") for name in samples]
    result = await client.infer("Echo", inputs, outputs=outputs)
    samples["BYTES"] = np.array([text.decode() for text in samples["BYTES"]], dtype=object)
    expect_outputs(result, {f"out_{name}": array for name, array in samples.items()})
    assert "data" in result.get_output("out_INT64")


async def compression(client):
    for algorithm in ("gzip", "deflate"):
        keys = ["compression_algorithm"] if IS_GRPC else ["request_compression_algorithm", "response_compression_algorithm"]
        for options in [{}] if IS_GRPC else [{}, {"binary_data": False}]:
            inputs, expected = operands(2, 20_000, 1, **options)
            expect_outputs(await client.infer("AddSub", inputs, **dict.fromkeys(keys, algorithm)), expected)


async def concurrent_callers(client):
    calls = [operands(1 + caller % 3, 4 + caller % 2, 1) for caller in range(64)]
    if form.endswith("aio"):
        results = await asyncio.gather(*(client.infer("AddSub", inputs) for inputs, _ in calls))
    elif IS_GRPC:
        answers = [queue.Queue() for _ in calls]
        for (inputs, _), answer in zip(calls, answers):
            client.stock.async_infer("AddSub", inputs, lambda result, error, answer=answer: answer.put(result or error))
        results = [answer.get(timeout=60) for answer in answers]
    else:
        pool = api.InferenceServerClient(address, concurrency=64)
        results = [call.get_result() for call in [pool.async_infer("AddSub", inputs) for inputs, _ in calls]]
    for result, (_, expected) in zip(results, calls, strict=True):
        expect_outputs(result, expected)


async def streaming(client):
    calls = [operands(1, 1 + index % 5, 1) for index in range(40)]
    requests = [{"model_name": "AddSub", "inputs": inputs, "request_id": str(index)} for index, (inputs, _) in enumerate(calls)]
    requests[7]["model_name"] = "AddSubNoBatch"
    replies = []
    if form.endswith("aio"):

        async def source():
            for request in requests:
                yield request

        replies = [reply async for reply in client.stock.stream_infer(source())]
    else:
        client.stock.start_stream(lambda result, error: replies.append((result, error)))
        for request in requests:
            client.stock.async_stream_infer(**request)
        client.stock.stop_stream()
    for index, ((result, error), (_, expected)) in enumerate(zip(replies, calls, strict=True)):
        if index == 7:
            assert "shape" in error.message()
            continue
        response = result.get_response()
        assert response.id == str(index) and response.parameters["triton_final_response"].bool_param
        expect_outputs(result, expected)


async def typed_contents(client):
    import grpc

    fields = {"BOOL": "bool", "INT64": "int64", "UINT64": "uint64", "FP32": "fp32", "FP64": "fp64", "BYTES": "bytes"}
    stub = api.service_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(address))
    samples = await echo_samples(client, "EchoNoHalf")
    request = api.service_pb2.ModelInferRequest(model_name="EchoNoHalf")
    for name, array in samples.items():
        field = fields.get(name, "uint" if name.startswith("U") else "int") + "_contents"
        getattr(request.inputs.add(name=f"in_{name}", datatype=name, shape=array.shape).contents, field).extend(array.tolist())
    expect_outputs(api.InferResult(stub.ModelInfer(request)), {f"out_{name}": array for name, array in samples.items()})


async def statistics(client):
    async def counts():
        [stats] = (await client.get_inference_statistics("AddSub", **AS_JSON))["model_stats"]
        success = stats["inference_stats"]["success"]
        return np.array([int(stats.get("inference_count", 0)), int(stats.get("execution_count", 0)), int(success.get("count", 0))])

    before = await counts()
    await client.infer("AddSub", operands(3, 2, 1)[0])
    assert [*(await counts() - before)] == [3, 1, 1]
    assert {"AddSub", "Echo"} <= {stats["name"] for stats in (await client.get_inference_statistics(**AS_JSON))["model_stats"]}


async def repository(client):
    async def state():
        index = await client.get_model_repository_index(**AS_JSON)
        return next(model.get("state") for model in (index["models"] if IS_GRPC else index) if model["name"] == "AddSub")

    assert await state() == "READY"
    await client.unload_model("AddSub")
    assert await state() == "UNAVAILABLE" and not await client.is_model_ready("AddSub")
    assert "AddSub" in await refusal(client.infer("AddSub", operands(1, 1, 1)[0]))
    await client.load_model("AddSub", config=json.dumps({"backend": "onnxruntime", "max_batch_size": 2}))
    assert "batch" in await refusal(client.infer("AddSub", operands(3, 1, 1)[0]))
    await client.load_model("AddSub")
    inputs, expected = operands(3, 1, 1)
    expect_outputs(await client.infer("AddSub", inputs), expected)
    assert "Absent" in await refusal(client.load_model("Absent"))


async def main():
    client = Client()
    try:
        await globals()[check_name](client)
    finally:
        await client.close()
    print(json.dumps("passed"))


asyncio.run(main())
