"""Prints the config.pbtxt of a model config given as JSON."""

import sys

from google.protobuf import json_format, text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

print(text_format.MessageToString(json_format.Parse(sys.argv[1], ModelConfig())))
