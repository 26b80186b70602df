"""Prints what a stock client gets for some texts. Arguments: the client, its address, the model and the texts."""

import json
import sys

kind, address, model, *texts = sys.argv[1:]

if kind == "openai":
    import openai

    client = openai.OpenAI(base_url=f"http://{address}/v1", api_key="unused")
    assert model in [entry.id for entry in client.models.list()]
    try:
        client.embeddings.create(model="absent", input="x")
        sys.exit("an unknown model was accepted")
    except openai.NotFoundError as error:
        assert error.code == "model_not_found"
    vectors = [item.embedding for item in client.embeddings.create(model=model, input=texts).data]
else:
    import importlib

    import numpy as np

    triton = importlib.import_module(f"tritonclient.{kind}")
    text = triton.InferInput("text", [len(texts), 1], "BYTES")
    text.set_data_from_numpy(np.array([[item.encode()] for item in texts], dtype=object))
    parameters = {"dimensions": 384, "truncate": False}
    vectors = triton.InferenceServerClient(address).infer(model, [text], parameters=parameters).as_numpy("embedding").tolist()

print(json.dumps(vectors))
