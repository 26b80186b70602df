"""Prints the number of every field in tritonclient's messages, by full name."""

import json

from tritonclient.grpc import model_config_pb2, service_pb2


def fields(messages):
    for message in messages:
        if not message.GetOptions().map_entry:
            yield from ((field.full_name, field.number) for field in message.fields)
            yield from fields(message.nested_types)


files = (model_config_pb2.DESCRIPTOR, service_pb2.DESCRIPTOR)
print(json.dumps(dict(fields(message for file in files for message in file.message_types_by_name.values()))))
