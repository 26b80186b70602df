"""Prints a model's config in each form that tritonclient gives."""

import json
import sys

from google.protobuf import text_format
from tritonclient import grpc, http

http_address, grpc_address, model = sys.argv[1:]
grpc_client = grpc.InferenceServerClient(grpc_address)
forms = {
    "http": http.InferenceServerClient(http_address).get_model_config(model),
    "grpc": grpc_client.get_model_config(model, as_json=True),
    "text": text_format.MessageToString(grpc_client.get_model_config(model).config),
}
print(json.dumps(forms))
