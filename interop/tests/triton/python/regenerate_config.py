"""Passes a config.pbtxt through PyTriton's parser and generator."""

import json
import pathlib
import sys

from pytriton.model_config.generator import ModelConfigGenerator
from pytriton.model_config.parser import ModelConfigParser

print(json.dumps(ModelConfigGenerator(ModelConfigParser.from_file(config_path=pathlib.Path(sys.argv[1]))).get_config()))
